"""Downloads conda packages, and unpacks them through py-rattler. No package script is ever run."""

import queue
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rattler.package_streaming import extract

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.store.channel import channel_url
from jaxlib_builder.store.downloads import Downloads
from jaxlib_builder.store.locks import CondaPackage
from jaxlib_builder.store.transfer import MOST_WAITS, Client, TransferError

_CONNECTIONS = 6
_ATTEMPTS = 3
_SECONDS_BETWEEN_ATTEMPTS = 0.5
# A download is stopped once it exceeds the size in its lock by this much.
_MAX_EXTRA_BYTES = 2**20


def download(
    packages: Sequence[CondaPackage], downloads: Downloads, mirror: str | None, emit: Emit
) -> None:
    if packages:
        _Batch(packages, downloads, mirror, emit).run()


class _Batch:
    """Downloads several packages at a time, on threads that leave all reporting to the caller's.

    They are daemon threads, so that a stalled download cannot hold up an interrupted run.
    """

    def __init__(
        self, packages: Sequence[CondaPackage], downloads: Downloads, mirror: str | None, emit: Emit
    ) -> None:
        self._packages = sorted(packages, key=lambda package: -package.size)
        self._downloads, self._mirror, self._emit = downloads, mirror, emit
        self._client = Client()
        self._connections = threading.Semaphore(_CONNECTIONS)
        self._stopped = threading.Event()
        # Held to make a file, so that none appears while a stopped run clears its folder.
        self._making_a_file = threading.Lock()
        self._paused_until = 0.0
        # Work for the caller's thread, an error for it to raise, or a package that has arrived.
        self._news: queue.SimpleQueue[Callable[[], None] | Exception | CondaPackage]
        self._news = queue.SimpleQueue()

    def run(self) -> None:
        left = len(self._packages)
        try:
            for package in self._packages:
                threading.Thread(target=self._work, args=[package], daemon=True).start()
            while left:
                news = self._news.get()
                if isinstance(news, Exception):
                    raise news
                if isinstance(news, CondaPackage):
                    self._downloads.verify_and_keep(news)
                    left -= 1
                else:
                    news()
        finally:
            with self._making_a_file:
                self._stopped.set()

    def _work(self, package: CondaPackage) -> None:
        try:
            with self._connections:
                self._fetch(package)
            self._news.put(package)
        except Exception as error:
            self._news.put(error)

    def _fetch(self, package: CondaPackage) -> None:
        source = "JAXLIB_BUILDER_CONDA_MIRROR" if self._mirror else package.channel
        failures = waits = 0
        while self._waited(_SECONDS_BETWEEN_ATTEMPTS * failures):
            try:
                return self._transfer(package)
            except TransferError as error:
                pause = error.retry_after
                failures, waits = failures + (pause is None), waits + (pause is not None)
                if error.is_final or failures == _ATTEMPTS or waits > MOST_WAITS:
                    advice = "Check that it can be reached. Finished downloads are kept."
                    failure = f"Cannot download {package.file} from {source}"
                    raise error.explained(failure, advice) from None
                if pause:
                    self._pause(pause, source)
        return None

    def _pause(self, seconds: float, source: str) -> None:
        """Holds back every download's next request, since a server's limit is for the client."""
        if self._paused_until < time.monotonic():
            self._news.put(partial(self._emit, Notice(f"{source} asks to wait {seconds:.0f} s.")))
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _waited(self, seconds: float) -> bool:
        """Waits that long, and to the end of any pause. Returns False if the batch has stopped."""
        while not self._stopped.wait(seconds):
            if (seconds := self._paused_until - time.monotonic()) <= 0:
                return True
        return False

    def _transfer(self, package: CondaPackage) -> None:
        url = f"{channel_url(package.channel, self._mirror)}/{package.subdir}/{package.file}"
        with self._making_a_file:
            if self._stopped.is_set():
                return
            file = (self._downloads.scratch / package.file).open("wb")
        with file:
            for chunk in self._client.chunks(url):
                if self._stopped.is_set():
                    return
                file.write(chunk)
                if file.tell() > package.size + _MAX_EXTRA_BYTES:
                    raise TransferError(f"it sends more than the lock's {package.size} bytes")
                self._news.put(partial(self._downloads.report, package, file.tell()))


def unpack(archive: Path, tree: Path, record: Path) -> None:
    """Adds a package's files to `tree`, and its licences as `licenses/<package>/`.

    The folder `record` gets its `index.json` and `paths.json`.
    """
    try:
        extract(archive, tree)
    except Exception as error:  # py-rattler's errors share no base class.
        raise BuilderError(
            f"Cannot unpack {archive.name}: {error}",
            "Free some space, or set JAXLIB_BUILDER_CACHE_DIR to a folder that has it.",
        ) from error
    licenses = tree / "info" / "licenses"
    if licenses.is_dir():
        (tree / "licenses").mkdir(exist_ok=True)
        licenses.rename(tree / "licenses" / archive.name.rsplit("-", 2)[0])
    record.mkdir(parents=True)
    for path in filter(Path.exists, (tree / "info" / "index.json", tree / "info" / "paths.json")):
        path.rename(record / path.name)
    shutil.rmtree(tree / "info")
