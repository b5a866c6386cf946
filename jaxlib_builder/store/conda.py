"""Downloads and unpacks conda packages through py-rattler. No package script is ever run."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from rattler import Channel, Client
from rattler.package_streaming import download_to_writer, extract

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.store.downloads import Downloads
from jaxlib_builder.store.locks import CondaPackage
from jaxlib_builder.system.secrets import without_secrets

_CONNECTIONS = 6
_ATTEMPTS = 3
_SECONDS_OF_SILENCE = 60.0
# A download is stopped once it exceeds the size in its lock by this much.
_MAX_EXTRA_BYTES = 2**20


def download(packages: Sequence[CondaPackage], downloads: Downloads, mirror: str | None) -> None:
    async def download_all() -> None:
        client = Client.default_client()
        connections = asyncio.Semaphore(_CONNECTIONS)

        async def download_one(package: CondaPackage) -> None:
            async with connections:
                await _fetch(client, package, downloads, mirror)
            downloads.verify_and_keep(package)

        largest_first = sorted(packages, key=lambda package: -package.size)
        await asyncio.gather(*map(download_one, largest_first))

    if packages:
        asyncio.run(download_all())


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


def _url_of(package: CondaPackage, mirror: str | None) -> str:
    channel = f"{mirror.rstrip('/')}/{package.channel}" if mirror else None
    channel = channel or Channel(package.channel).base_url.rstrip("/")
    return f"{channel}/{package.subdir}/{package.file}"


async def _fetch(
    client: Client, package: CondaPackage, downloads: Downloads, mirror: str | None
) -> None:
    def on_progress(received: int) -> None:
        if received > package.size + _MAX_EXTRA_BYTES:
            raise ValueError(f"the server sends more than the lock's {package.size} bytes")
        downloads.report(package, received)

    for attempt in range(1, _ATTEMPTS + 1):
        with (downloads.scratch / package.file).open("wb") as file:
            sink = _Sink(file, on_progress)
            try:
                await _transfer(client, _url_of(package, mirror), sink)
                return
            except Exception as error:
                if sink.disk_error:
                    raise sink.disk_error from None
                if attempt == _ATTEMPTS:
                    source = "JAXLIB_BUILDER_CONDA_MIRROR" if mirror else package.channel
                    raise BuilderError(
                        f"Cannot download {package.file} from {source}.",
                        "Check that it can be reached over HTTP. Finished downloads are kept.",
                        details=without_secrets(str(error)),
                    ) from None


class _Sink:
    def __init__(self, file: BinaryIO, on_progress: Callable[[int], None]) -> None:
        self._file = file
        self._on_progress = on_progress
        self.received = 0
        # Kept, because py-rattler wraps it as it would a network error.
        self.disk_error: OSError | None = None

    def write(self, chunk: bytes) -> None:
        try:
            self.received += self._file.write(chunk)
        except OSError as error:
            self.disk_error = error
            raise
        self._on_progress(self.received)


async def _transfer(client: Client, url: str, sink: _Sink) -> None:
    """Downloads `url`, however slowly, and gives up only when no data arrives for a while."""
    transfer = asyncio.create_task(download_to_writer(client, url, sink))
    try:
        while not transfer.done():
            before = sink.received
            await asyncio.wait([transfer], timeout=_SECONDS_OF_SILENCE)
            if not transfer.done() and sink.received == before:
                raise TimeoutError(f"no data arrived for {_SECONDS_OF_SILENCE:g} seconds")
        transfer.result()
    finally:
        transfer.cancel()
