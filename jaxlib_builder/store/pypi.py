"""Downloads wheels through pip, so the user's index settings apply, and unpacks them."""

import fnmatch
import importlib.util
import re
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.utils import parse_wheel_filename

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import CommandOutput, Emit
from jaxlib_builder.store.downloads import Downloads
from jaxlib_builder.store.locks import PypiWheel
from jaxlib_builder.system import process

_PROGRESS = re.compile(r"Progress (\d+) of \d+")


def download(wheels: Sequence[PypiWheel], downloads: Downloads, emit: Emit) -> None:
    for wheel in wheels:
        _fetch(wheel, downloads, emit)
        downloads.verify_and_keep(wheel)


def unpack(archive: Path, members: str, folder: Path) -> None:
    with zipfile.ZipFile(archive) as wheel:
        wheel.extractall(folder, fnmatch.filter(wheel.namelist(), members))


def pip_download(
    what: str,
    arguments: Sequence[str],
    emit: Emit,
    on_progress: Callable[[int], None] = lambda _: None,
) -> None:
    output: list[str] = []

    def on_line(line: str) -> None:
        if progress := _PROGRESS.fullmatch(line):
            on_progress(int(progress[1]))
        else:
            output.append(line)
            emit(CommandOutput(line))

    command = [
        *(*_pip(), "download", "--disable-pip-version-check", "--no-deps", "--no-cache-dir"),
        *("--no-input", "--progress-bar=raw", "--only-binary=:all:", *arguments),
    ]
    if process.run(command, on_line, emit):
        raise BuilderError(
            f"pip could not download {what}.",
            "Check the network and pip's index settings. Finished downloads are kept.",
            details="\n".join(output[-12:]),
        )


def _pip() -> tuple[str, ...]:
    """Returns the command for the pip that this process would import."""
    spec = importlib.util.find_spec("pip")
    runner = Path(spec.origin).with_name("__pip-runner__.py") if spec and spec.origin else None
    # In an isolated build, `-m pip` would find another one.
    arguments = [str(runner)] if runner and runner.is_file() else ["-m", "pip"]
    return (sys.executable, "-I", *arguments)


def _fetch(wheel: PypiWheel, downloads: Downloads, emit: Emit) -> None:
    name, version, _, tags = parse_wheel_filename(wheel.file)
    tag = min(tags, key=str)
    requirements = downloads.scratch / "requirements.txt"
    requirements.write_text(f"{name}=={version} --hash=sha256:{wheel.sha256}\n")
    arguments = [
        # Ask for the locked file itself, whichever Python is running.
        *("--ignore-requires-python", f"--platform={tag.platform}"),
        *(f"--python-version={tag.interpreter[2:]}", f"--abi={tag.abi}"),
        *(f"--requirement={requirements}", f"--dest={downloads.scratch}"),
    ]
    pip_download(wheel.file, arguments, emit, lambda received: downloads.report(wheel, received))
