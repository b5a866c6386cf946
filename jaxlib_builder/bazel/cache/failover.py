"""Carries a build on without a remote cache or executor that has stopped serving it.

Bazel alone would wait out a timeout for every action, or for ever on a frozen executor.
"""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from jaxlib_builder.bazel.cache.probe import SILENT, fault_of
from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.settings.shown import without_secrets

_SERVICES = ("remote_cache", "remote_executor")
# With the last of these, results that Bazel left in a cache are fetched or built again.
_ALL_LOCAL = ["--remote_cache=", "--remote_executor=", "--remote_download_outputs=all"]
_BY_EXIT_STATUS = {32: "has failed", 34: "has failed", 39: "has lost results that the build needs"}
_TIMEOUT = re.compile(r"timed out|Timeout|DEADLINE_EXCEEDED")
_SECONDS_BETWEEN_PROBES = 3


class Failover:
    """`overrides` turn off what has been dropped, for the rest of the run."""

    def __init__(self, options: Sequence[str], emit: Emit) -> None:
        self.overrides: list[str] = []
        self._emit = emit
        self._urls = {name: url for name in _SERVICES if (url := last_value(options, name))}
        self._can_probe = not last_value(options, "remote_proxy")
        self._has_warned = False
        self._interrupt: Callable[[], None] | None = None
        self._interrupted_for: dict[str, str] = {}

    def drop_unreachable(self) -> bool:
        return self._drop(self._faults())

    @contextmanager
    def watching(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Interrupts Bazel if a service falls silent. One that refuses costs it no time."""
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(_SECONDS_BETWEEN_PROBES):
                if SILENT in self._faults().values() and not finished.is_set():
                    faults = self._faults()
                    if SILENT in faults.values() and not finished.is_set():
                        self._stop_for(faults)

        self._interrupt, self._interrupted_for = interrupt, {}
        if self._urls:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def hear(self, complaint: str) -> None:
        """Bazel has carried on after a failed request."""
        if self._urls and _TIMEOUT.search(complaint):
            self._stop_for(dict.fromkeys(self._urls, "lets requests time out"))
        else:
            self._warn_once(f"A cache is failing, and the build goes on: {complaint}")

    def recovers_from(self, status: int) -> bool:
        """Whether a command that failed may succeed with the overrides as they now are."""
        if self._drop(self._interrupted_for) or self.drop_unreachable():
            return True
        if status not in _BY_EXIT_STATUS or self.overrides == _ALL_LOCAL:
            return False
        # It may be the disk cache, or one that only an rc file names.
        if not self._drop(dict.fromkeys(self._urls, _BY_EXIT_STATUS[status])):
            self._warn(f"A cache {_BY_EXIT_STATUS[status]}. Going on without it.")
        self.overrides = list(_ALL_LOCAL)
        return True

    def review(self, executed: int, remote: int) -> None:
        """Bazel falls back from a failed executor without a word."""
        if executed > remote:
            self.drop_unreachable()
        if executed and not remote and "remote_executor" in self._urls:
            self._warn_once(
                "The remote executor ran no action, so this machine ran them. To see why, pass "
                "--bazel_options=--noremote_local_fallback and --verbose."
            )

    def _stop_for(self, faults: dict[str, str]) -> None:
        # Once: a third signal makes Bazel's client kill its server.
        if self._interrupt and not self._interrupted_for:
            self._interrupted_for = faults
            self._interrupt()

    def _faults(self) -> dict[str, str]:
        urls = dict(self._urls) if self._can_probe else {}
        faults = {url: fault_of(url) for url in set(urls.values())}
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
