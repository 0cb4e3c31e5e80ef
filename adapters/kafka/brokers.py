"""Requests to a cluster's brokers, each with a deadline and a failure that names its cause.

This drives kafka-python's connections and protocol classes directly. Its consumer and producer ignore
`allow_auto_create_topics`, report refused credentials as a timeout, and hide the topic ids and leader
epochs that reveal a recreated or truncated topic.
"""

import logging
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import MetadataRequest

from adapters.kafka.security import security_options
from adapters.kafka.settings import KafkaConnection
from monitor.errors import InputError

# kafka-python logs whole requests and responses, passwords and documents included, some at level ERROR.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
log = logging.getLogger(__name__)

CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 10.0
PATIENCE_SECONDS = 4.0
RETRY_SECONDS = 0.25
MAX_RESPONSE_BYTES = 128 << 20

Result = TypeVar("Result")


class TransientError(ConnectionError):
    """A failure that a healthy cluster has now and then: a leader moved, or an idle connection closed."""


def raise_for(code: int, action: str) -> None:
    """Turn a response's error code into an exception. `action` completes "Kafka refused to ..."."""
    if code:
        error = errors.for_code(code)
        kind = TransientError if issubclass(error, errors.RetriableError) else ConnectionError
        raise kind(f"Kafka refused to {action} ({error.__name__})")


class Brokers:
    """Connects on first use, and again after `close`. Make every request inside `patiently`.

    For one thread at a time; it starts none itself.
    """

    def __init__(self, connection: KafkaConnection) -> None:
        self._connection = connection
        self._net: Any = None
        self._manager: Any = None
        self._seed = ""  # the bootstrap server that answered

    def patiently(self, action: Callable[[], Result]) -> Result:
        """Run `action`, and run it again on new connections while a transient failure is young.

        Whatever goes wrong, the caller gets a ConnectionError that is safe to show.
        """
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return action()
            except ConnectionError as error:
                self.close()
                if not isinstance(error, TransientError) or time.monotonic() > deadline:
                    raise
            except Exception as error:  # its message may quote a document, but its frames cannot
                self.close()
                log.debug("Kafka client failure at\n%s", "".join(traceback.format_tb(error.__traceback__)))
                raise ConnectionError(f"the Kafka client failed ({type(error).__name__})") from None
            time.sleep(RETRY_SECONDS)

    def metadata(self, topics: list[str]) -> Any:
        response = self.ask(_metadata_request(topics))
        self._manager.cluster.update_metadata(response)
        return response

    def ask(self, request: Any, node: int | None = None) -> Any:
        """The response of broker `node`, or by default of a bootstrap server."""
        self._connect()
        return self.ask_each({self._seed if node is None else node: request})[0]

    def ask_each(self, requests: dict[Any, Any], seconds: float = ANSWER_SECONDS) -> list[Any]:
        """Ask several brokers at once. The responses come in the order of `requests`."""
        self._connect()
        deadline = time.monotonic() + seconds
        pending = {node: self._send(node, request, deadline) for node, request in requests.items()}
        for node, future in pending.items():
            self._net.poll(timeout_ms=_ms_until(deadline), future=future)
            if not future.succeeded():
                raise TransientError(
                    f"cannot reach Kafka broker {self._address(node)}: {_cause(future.exception)}"
                )
        return [future.value for future in pending.values()]

    def close(self) -> None:
        manager, self._manager = self._manager, None
        if manager:
            manager.close()
            self._net.close()

    def _connect(self) -> None:
        if self._manager:
            return
        try:
            security = security_options(self._connection)
        except InputError as error:
            raise ConnectionError(str(error)) from None
        self._net = NetworkSelector()
        self._manager = KafkaConnectionManager(
            self._net,
            bootstrap_servers=self._connection.bootstrap_servers,
            client_id="driftwarden",
            receive_message_max_bytes=MAX_RESPONSE_BYTES,
            socket_connection_setup_timeout_ms=CONNECT_SECONDS * 1000,
            **security,
        )
        self._bootstrap()

    def _bootstrap(self) -> None:
        """Try every server at once, so that a silent one costs no time."""
        deadline = time.monotonic() + CONNECT_SECONDS
        links = {
            server.node_id: self._link(server.node_id) for server in self._manager.cluster.bootstrap_brokers()
        }
        pending = {node: link.send_request(_metadata_request([])) for node, link in links.items()}
        while not all(future.is_done for future in pending.values()) and time.monotonic() < deadline:
            self._net.poll(timeout_ms=50)
            for node, future in pending.items():
                if future.succeeded():
                    self._seed = node
                    self._manager.cluster.update_metadata(future.value)
                    for other in links.keys() - {node}:
                        links[other].close()
                    return
        causes = (
            f"{self._address(node)}: {self._refusal(links[node], future.exception)}"
            for node, future in pending.items()
        )
        raise ConnectionError(f"cannot connect to Kafka at {'; '.join(sorted(causes))}")

    def _refusal(self, link: Any, error: Exception | None) -> str:
        sasl = self._connection.sasl
        hung_up = "socket disconnected" in str(error) or "ConnectionResetError" in repr(error)
        if sasl and isinstance(error, errors.UnsupportedSaslMechanismError):
            return f"it does not offer SASL {sasl.mechanism}"
        if isinstance(error, errors.IllegalSaslStateError):
            return "it does not use SASL on this port"
        # A broker hangs up as it refuses a login, and its explanation is often lost with the connection.
        logging_in = link.broker_version and link.init_future.failed()
        if sasl and (isinstance(error, errors.SaslAuthenticationFailedError) or (hung_up and logging_in)):
            return f"it refused the SASL {sasl.mechanism} username or password"
        if hung_up or isinstance(error, errors.KafkaProtocolError) or "SSL" in str(error):
            return f"{_cause(error)}; check that the tls and sasl settings match this port"
        return _cause(error)

    def _link(self, node: int | str) -> Any:
        # Asked to refresh metadata, kafka-python would bootstrap on its own, without a deadline.
        return self._manager.get_connection(node, refresh_metadata_on_err=False)

    def _send(self, node: int | str, request: Any, deadline: float) -> Any:
        try:
            link = self._link(node)
        except errors.KafkaError as error:
            raise TransientError(f"cannot reach Kafka broker {node}: {_cause(error)}") from None
        while link.connected and link.paused and time.monotonic() < deadline:  # throttled by a quota
            self._net.poll(timeout_ms=50)
        return link.send_request(request, request_timeout_ms=_ms_until(deadline))

    def _address(self, node: int | str) -> str:
        broker = self._manager.cluster.broker_metadata(node)
        return f"{broker.host}:{broker.port}"


def _metadata_request(topics: list[str]) -> Any:
    named = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
    return MetadataRequest(topics=named, allow_auto_topic_creation=False, min_version=4)


def _ms_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic()) * 1000


def _cause(error: Exception | None) -> str:
    if error is None or isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError):
        return "no answer in time"
    if not isinstance(error, errors.KafkaConnectionError) or not error.args:
        return type(error).__name__  # other messages may quote what was received
    cause = str(error.args[0])
    return "connection refused" if "ECONNREFUSED" in cause else cause
