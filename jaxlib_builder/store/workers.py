"""Installs several toolchains at once, each in a process of its own.

Unlike a thread, a process can be stopped in the middle of a stalled download. A worker is an
ordinary user of the store, under the same file locks as any other run. It reports no errors: the
caller installs whatever is still missing afterwards, and so meets the error itself.
"""

import json
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, Event, Notice, StepAdvanced
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import Lock, parse_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import process

_WORKERS = 4
_SECONDS_BETWEEN_REPORTS = 0.1
_LAUNCH = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    f"from {__name__} import work; work(*sys.argv[2:])"
)


def install_side_by_side(store: Store, locks: Sequence[Lock], emit: Emit) -> None:
    """Tries to install `locks`, and reports their progress as that of one step."""
    crew = _Crew(store)
    sizes = {lock.digest: store.left_to_download(lock) for lock in locks}
    with ThreadPoolExecutor(_WORKERS) as pool:
        try:
            largest_first = sorted(locks, key=lambda lock: -lock.download_size)
            jobs = {pool.submit(crew.install, lock): lock for lock in largest_first}
            while unfinished := wait(jobs, _SECONDS_BETWEEN_REPORTS).not_done:
                while crew.notices:
                    emit(Notice(crew.notices.pop(0)))
                names = ", ".join(lock.name for job, lock in jobs.items() if job in unfinished)
                done = sum(min(size, crew.received.get(key, 0)) for key, size in sizes.items())
                emit(StepAdvanced(done, sum(sizes.values()), "bytes", names))
        finally:
            crew.stop()
    for text in crew.notices:
        emit(Notice(text))


class _Crew:
    """The running workers, and what they have reported."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._guard = threading.Lock()
        self._stoppers: list[Callable[[], None]] = []
        self._is_stopped = False
        self.received: dict[str, int] = {}
        self.notices: list[str] = []

    def install(self, lock: Lock) -> None:
        def on_line(line: str) -> None:
            if progress := re.fullmatch(r"received (\d+)", line):
                self.received[lock.digest] = int(progress[1])
            elif line.startswith("notice "):
                self.notices.append(line.removeprefix("notice "))

        host, paths = self._store.host, json.dumps(list(map(str, sys.path)))
        command = [sys.executable, "-I", "-c", _LAUNCH, paths, str(host.cache_dir), lock.to_json()]
        command += ["offline"] * self._store.offline
        # The mirror's address may hold a password, which a command line would show.
        mirror = {"JAXLIB_BUILDER_CONDA_MIRROR": host.conda_mirror or ""}
        if not self._is_stopped:
            with suppress(BuilderError):
                process.run(command, on_line, lambda _: None, None, mirror, self._watch)

    def stop(self) -> None:
        with self._guard:
            self._is_stopped = True
            for stop in self._stoppers:
                stop()

    @contextmanager
    def _watch(self, stop: Callable[[], None]) -> Iterator[None]:
        with self._guard:
            self._stoppers.append(stop)
            if self._is_stopped:
                stop()
        yield


def work(cache_dir: str, lock: str, offline: str = "") -> None:
    """Installs one toolchain, as the main function of a worker."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one would cut the clean-up short.
        raise KeyboardInterrupt

    def report(event: Event) -> None:
        if isinstance(event, StepAdvanced):
            print("received", event.done, flush=True)  # noqa: T201
        elif isinstance(event, Notice):
            print("notice", event.text, flush=True)  # noqa: T201

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent passes Ctrl-C on as SIGTERM.
    signal.signal(signal.SIGTERM, stop)
    host = replace(Host.current(), cache_dir=Path(cache_dir))
    Store(host, bool(offline)).ensure(parse_lock(lock.encode()), report)
