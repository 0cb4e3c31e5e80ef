"""The report at /, /metrics, /healthz, /readyz and /status."""

import base64
import hmac
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from adapters.config.schema import Config
from adapters.config.units import Address, is_loopback
from adapters.daemon.vitals import Vitals
from adapters.metrics import StatusCollector
from adapters.status import read_status
from monitor.errors import InputError

log = logging.getLogger(__name__)

_TEXT = "text/plain; charset=utf-8"
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_NEEDS_TOKEN = b"this needs `http.token`, as a bearer token or as the password of any user name\n"


class Server(ThreadingHTTPServer):
    def __init__(
        self, address: Address, config: Config, vitals: Vitals, worker: Collector | None = None
    ) -> None:
        """A worker has metrics of its own, and no state to report on."""
        self.config, self.vitals, self.pages = config, vitals, () if worker else ("/", "/status")
        self.on_loopback = is_loopback(address.host)
        self.token = config.http.token.read("http.token") if config.http.token else None
        self.reporting = threading.Lock()  # one at a time, so that intake keeps most of the processor
        self.registry = CollectorRegistry()
        self.registry.register(worker or StatusCollector(lambda: read_status(config), vitals))
        ProcessCollector(namespace="driftwarden", registry=self.registry)
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}; change `http.listen`") from None

    def handle_error(self, request: object, client_address: object) -> None:
        log.debug("a request failed", exc_info=True)  # a client that hung up, as a rule


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        try:
            status, kind, body = self._answer(self.path.partition("?")[0])
        except InputError as error:
            log.error("%s", error)
            status, kind, body = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, b"the state cannot be read\n"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        self.send_header("Cache-Control", "no-store")
        if status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Basic realm="driftwarden", charset="UTF-8"')
            self.send_header("WWW-Authenticate", "Bearer")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes would drown the log."""

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        vitals = self.server.vitals
        if path == "/metrics":
            return HTTPStatus.OK, _EXPOSITION, generate_latest(self.server.registry)
        if path in ("/healthz", "/readyz"):
            problem = "stalled" if vitals.stalled else vitals.problem if path == "/readyz" else None
            if problem is None:
                return HTTPStatus.OK, _TEXT, b"ok\n"
            # The cause may name files, brokers and fields.
            shown = problem if self._is_trusted() else "not ok"
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{shown}\n".encode(errors="replace")
        if path not in self.server.pages:
            paths = *self.server.pages, "/metrics", "/healthz", "/readyz"
            return HTTPStatus.NOT_FOUND, _TEXT, f"try {', '.join(paths)}\n".encode()
        if not self._is_trusted():
            return HTTPStatus.UNAUTHORIZED, _TEXT, _NEEDS_TOKEN
        if path == "/status":
            return HTTPStatus.OK, "application/json", msgspec.json.encode(read_status(self.server.config))
        from adapters.report.gathering import from_state
        from adapters.report.page import render

        with self.server.reporting:
            problem = (
                "its loop has stalled" if vitals.stalled else vitals.problem if vitals.heartbeat else None
            )
            page = render(from_state(vitals.reloaded or self.server.config, problem=problem))
        return HTTPStatus.OK, "text/html; charset=utf-8", page

    def _is_trusted(self) -> bool:
        if self.server.token:
            return hmac.compare_digest(
                _token_in(self.headers.get("Authorization", "")), self.server.token.encode()
            )
        # A web page can point its own host name at 127.0.0.1, but cannot send another name.
        host = urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname
        return self.server.on_loopback and is_loopback(host or "")


def _token_in(authorization: str) -> bytes:
    """A browser can send it only as a password.

    >>> _token_in("Bearer a:b"), _token_in("Basic bWU6YTpi"), _token_in("Basic ?é")
    (b'a:b', b'a:b', b'')
    """
    scheme, _, credentials = authorization.partition(" ")
    if scheme == "Basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode("latin-1", "replace") if scheme == "Bearer" else b""


@contextmanager
def serving(config: Config, vitals: Vitals, worker: Collector | None = None) -> Iterator[None]:
    if config.http.listen is None:
        yield
        return
    with Server(config.http.listen, config, vitals, worker) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        address = Address(config.http.listen.host, server.server_port)
        log.info(
            "metrics at http://%s/metrics%s",
            address,
            "" if worker else f", and the report at http://{address}/",
        )
        try:
            yield
        finally:
            server.shutdown()
