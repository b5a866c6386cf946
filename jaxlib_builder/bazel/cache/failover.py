"""Carries a build on without a remote cache or executor that has stopped serving it.

Bazel alone would wait out a timeout for every action, or for ever on a frozen executor.
"""

import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from jaxlib_builder.bazel.cache.options import address_of
from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.system.secrets import without_secrets

_SERVICES = ("remote_cache", "remote_executor")
# With the last of these, results that Bazel left in a cache are fetched or built again.
_ALL_LOCAL = ["--remote_cache=", "--remote_executor=", "--remote_download_outputs=all"]
_BY_EXIT_STATUS = {32: "has failed", 34: "has failed", 39: "has lost results that the build needs"}
_TIMEOUT = re.compile(r"timed out|Timeout|DEADLINE_EXCEEDED")
_SECONDS_BETWEEN_PROBES = 3

_SECONDS_TO_ANSWER = 4
_SILENT = f"gives no answer in {_SECONDS_TO_ANSWER} s"

# Any server answers these, if only to refuse. They hold no credentials and name no entry.
_HTTP_GREETING = b"OPTIONS * HTTP/1.0\r\n\r\n"
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


class Failover:
    """The remote services of a run. `overrides` are the options that turn the failed ones off."""

    def __init__(self, options: Sequence[str], emit: Emit) -> None:
        self.overrides: list[str] = []
        self._emit = emit
        self._urls = {name: url for name in _SERVICES if (url := last_value(options, name))}
        self._can_probe = not last_value(options, "remote_proxy")
        self._has_warned = False
        self._interrupt: Callable[[], None] | None = None
        self._interrupted_for: dict[str, str] = {}

    def drop_unreachable(self) -> bool:
        """Turns off each service that does not answer, and says whether there was one."""
        return self._drop(self._probe_all())

    @contextmanager
    def watch_services(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Probes the services while the block runs, and interrupts Bazel if one falls silent."""
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(_SECONDS_BETWEEN_PROBES):
                if _SILENT in self._probe_all().values() and not finished.is_set():
                    faults = self._probe_all()
                    if _SILENT in faults.values() and not finished.is_set():
                        self._interrupt_once(faults)

        self._interrupt, self._interrupted_for = interrupt, {}
        if self._urls:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def on_cache_trouble(self, complaint: str) -> None:
        """Handles Bazel's warning of a failed request: a timeout stops it, to go on locally."""
        if self._urls and _TIMEOUT.search(complaint):
            self._interrupt_once(dict.fromkeys(self._urls, "lets requests time out"))
        else:
            self._warn_once(f"A cache is failing, and the build goes on: {complaint}")

    def recovers_from(self, status: int) -> bool:
        """Turns off any service that made a command fail, and says whether to run it again."""
        if self._drop(self._interrupted_for) or self.drop_unreachable():
            return True
        if status not in _BY_EXIT_STATUS or self.overrides == _ALL_LOCAL:
            return False
        # It may be the disk cache, or one that only an rc file names.
        if not self._drop(dict.fromkeys(self._urls, _BY_EXIT_STATUS[status])):
            self._warn(f"A cache {_BY_EXIT_STATUS[status]}. Going on without it.")
        self.overrides = list(_ALL_LOCAL)
        return True

    def warn_of_fallback(self, executed: int, remote: int) -> None:
        """Warns if a failed service left the actions to this machine, which Bazel does not say."""
        if executed > remote:
            self.drop_unreachable()
        if executed and not remote and "remote_executor" in self._urls:
            self._warn_once(
                "The remote executor ran no action, so this machine ran them. To see why, pass "
                "--bazel_options=--noremote_local_fallback and --verbose."
            )

    def _interrupt_once(self, faults: dict[str, str]) -> None:
        # Once: a third signal makes Bazel's client kill its server.
        if self._interrupt and not self._interrupted_for:
            self._interrupted_for = faults
            self._interrupt()

    def _probe_all(self) -> dict[str, str]:
        urls = dict(self._urls) if self._can_probe else {}
        faults = {url: _probe(url) for url in set(urls.values())}
        return {name: fault for name, url in urls.items() if (fault := faults[url])}

    def _drop(self, faults: dict[str, str]) -> bool:
        names = [name for name in faults if name in self._urls]
        for name in names:
            service = f"{name.replace('_', ' ')} at {without_secrets(self._urls.pop(name))}"
            self._warn(f"The {service} {faults[name]}. Going on without it.")
            self.overrides.append(f"--{name}=")
        return bool(names)

    def _warn_once(self, text: str) -> None:
        if not self._has_warned:
            self._warn(text)

    def _warn(self, text: str) -> None:
        self._has_warned = True
        self._emit(Notice(text, is_warning=True))


def _probe(url: str) -> str | None:
    """Returns a phrase such as "cannot be reached" if a service is down or silent, else None."""
    import ssl

    try:
        scheme, host, port = address_of(url)
        if scheme == "unix":
            connection = socket.socket(socket.AF_UNIX)
        else:
            connection = socket.create_connection((host, port), _SECONDS_TO_ANSWER)
        # A refused handshake is an answer too. Whom to trust is for Bazel to judge.
        with connection, suppress(ssl.SSLError, ConnectionResetError):
            connection.settimeout(_SECONDS_TO_ANSWER)
            if scheme == "unix":
                connection.connect(host)
            if scheme in ("https", "grpcs"):
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.wrap_socket(connection, server_hostname=host).close()
            else:
                connection.sendall(_HTTP_GREETING if scheme == "http" else _HTTP2_GREETING)
                connection.recv(4096)
    except TimeoutError:
        return _SILENT
    except OSError as error:
        return f"cannot be reached: {error.strerror or error}"
    except ValueError:
        pass  # A form of address that only Bazel knows.
    return None
