"""Two ways to run Kafka's Java classes: in its official image, or from its jars."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

KAFKA_VERSION, LOG4J_VERSION = "4.2.0", "2.25.3"
ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-core", LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", LOG4J_VERSION),
]
JVM_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=INFO"]


class BrokerUnavailable(Exception):
    """This computer cannot run a broker; the message says what it lacks."""


def find_runtime(folder):
    if not shutil.which("openssl"):
        raise BrokerUnavailable("the Kafka test broker needs openssl for its certificates")
    return Container(folder) if _docker_runs() else Jars(folder)


@cache
def _docker_runs():
    try:
        import docker

        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except Exception:
        return False


class Jars:
    bind_host = "127.0.0.1"

    def __init__(self, folder):
        if not shutil.which("java"):
            raise BrokerUnavailable("the Kafka test broker needs a Docker engine, or Java 17 and Maven")
        self._java = ["java", *JVM_OPTIONS, "-cp", f"{_fetch_jars()}/*"]
        self._log = folder / "broker.log"

    def run(self, *arguments):
        result = subprocess.run([*self._java, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]

    def start(self, ports, *arguments):
        with self._log.open("w") as log:
            self._process = subprocess.Popen([*self._java, *arguments], stdout=log, stderr=log)

    def stop(self, *, kill):
        if kill:
            self._process.kill()
        else:
            self._process.terminate()
        self._process.wait()

    def alive(self):
        return self._process.poll() is None

    def output(self):
        return self._log.read_text(errors="replace")


def _fetch_jars():
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftwarden"
    jars = root / f"kafka-{KAFKA_VERSION}"
    if jars.is_dir():
        return jars
    if not shutil.which("mvn"):
        raise BrokerUnavailable("the Kafka test broker needs a Docker engine, or Maven to fetch its jars")
    root.mkdir(parents=True, exist_ok=True)
    coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
    dependencies = "".join(f"<dependency>{coordinates(*artifact)}</dependency>" for artifact in ARTIFACTS)
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        Path(scratch, "pom.xml").write_text(
            f"<project><modelVersion>4.0.0</modelVersion>{coordinates('driftwarden', 'test-broker', 1)}"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        command = ["mvn", "--batch-mode", "--quiet", goal, "-DoutputDirectory=jars"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if result.returncode:
            raise BrokerUnavailable(f"Maven could not fetch Kafka: {(result.stdout + result.stderr)[:600]}")
        if not jars.is_dir():  # another run may have fetched them meanwhile
            Path(scratch, "jars").rename(jars)
    return jars


class Container:
    """The folder is mounted at its own path and the ports keep their numbers, so one config serves both."""

    bind_host = "0.0.0.0"  # inside the container; published on loopback only

    def __init__(self, folder):
        self._folder = str(folder)

    def run(self, *arguments):
        self.start([], *arguments)
        try:
            assert self._container.wait() == 0, self.output()[-4000:]
        finally:
            self._container.stop()

    def start(self, ports, *arguments):
        from testcontainers.core.container import DockerContainer

        container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
        container.with_kwargs(entrypoint="java", user=f"{os.getuid()}:{os.getgid()}")
        container.with_command([*JVM_OPTIONS, "-cp", "/opt/kafka/libs/*", *arguments])
        container.with_volume_mapping(self._folder, self._folder, "rw")
        container.ports.update({f"{port}/tcp": ("127.0.0.1", port) for port in ports})
        self._container = container.start()

    def stop(self, *, kill):
        if not kill:
            self._container.get_wrapped_container().stop(timeout=60)
        self._container.stop()

    def alive(self):
        self._container.reload()
        return self._container.status in ("created", "running")

    def output(self):
        return b"".join(self._container.get_logs()).decode(errors="replace")
