"""Downloads wheels and sdists through pip, so the user's index settings apply, and unpacks them."""

import fnmatch
import importlib.util
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import CommandOutput, Emit
from jaxlib_builder.store.downloads import Downloads
from jaxlib_builder.store.locks import KEEP_WHOLE, PypiWheel
from jaxlib_builder.system import process
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.network.pip_variables import pip_variables, reaches_an_index
from jaxlib_builder.system.secrets import without_secrets

_PROGRESS = re.compile(r"Progress (\d+) of \d+")
# pip asks an sdist's build backend for its metadata, even to download it. This one takes the place
# of setuptools and answers with PKG-INFO, so that setup.py never runs.
_BACKEND = """\
import email, os, shutil, sys

__legacy__ = sys.modules[__name__]

def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    with open("PKG-INFO", "rb") as file:
        name = email.message_from_binary_file(file)["Name"].replace("-", "_") + ".dist-info"
    os.mkdir(folder := os.path.join(metadata_directory, name))
    shutil.copyfile("PKG-INFO", os.path.join(folder, "METADATA"))
    return name
"""
AS_SDIST = ("--no-binary=:all:", "--use-pep517", "--no-build-isolation")


def download(wheels: Sequence[PypiWheel], downloads: Downloads, emit: Emit) -> None:
    for wheel in wheels:
        _fetch(wheel, downloads, emit)
        downloads.verify_and_keep(wheel)


def unpack(archive: Path, members: str, tree: Path) -> None:
    """Adds the files that match `members`, which is patterns with spaces between them, to `tree`.

    A wheel's go in `site-packages`, and an sdist's in `source`.
    """
    if members == KEEP_WHOLE:
        try:
            (tree / archive.name).hardlink_to(archive)
        except OSError:  # Some file systems have no hard links.
            shutil.copyfile(archive, tree / archive.name)
    elif archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            names = [name for name in wheel.namelist() if _matches(name, members)]
            wheel.extractall(tree / "site-packages", names)
    else:
        _unpack_sdist(archive, members, tree / "source")


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split())


def _unpack_sdist(archive: Path, members: str, folder: Path) -> None:
    # Only the contents of plain files are copied: tarfile has no safe filter before Python 3.11.4.
    with tarfile.open(archive) as sdist:
        for member in sdist:
            name = member.name.partition("/")[2]
            is_inside = not name.startswith("/") and ".." not in name.split("/")
            is_wanted = member.isfile() and is_inside and _matches(name, members)
            if is_wanted and (content := sdist.extractfile(member)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content.read())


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
    # A constraint or the like, meant for the user's own installs, would only block the file.
    with _without_setuptools() as backend, pip_variables("download", reaches_an_index) as settings:
        status = process.run(command, on_line, emit, extra_environment={**backend, **settings})
    if status:
        failure = f"pip could not download {what}"
        advice = "Check the network and pip's index settings. Finished downloads are kept."
        if certificates.is_refusal(said := "\n".join(output)):
            failure += ": the server's certificate is not trusted"
            advice = certificates.advice_on_refusal(said, os.environ)
        details = "\n".join(map(without_secrets, output[-12:]))
        raise BuilderError(f"{failure}.", advice, details=details)


@contextmanager
def _without_setuptools() -> Iterator[dict[str, str]]:
    """Yields the variables that give pip's subprocesses `_BACKEND`. pip itself ignores them."""
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, "setuptools")).mkdir()
        (package / "__init__.py").touch()
        (package / "build_meta.py").write_text(_BACKEND)
        yield {"PYTHONPATH": folder}


def _pip() -> tuple[str, ...]:
    """Returns the command for the pip that this process would import."""
    spec = importlib.util.find_spec("pip")
    runner = Path(spec.origin).with_name("__pip-runner__.py") if spec and spec.origin else None
    # In an isolated build, `-m pip` would find another one.
    arguments = [str(runner)] if runner and runner.is_file() else ["-m", "pip"]
    return (sys.executable, "-I", *arguments)


def _fetch(wheel: PypiWheel, downloads: Downloads, emit: Emit) -> None:
    # Ask for the locked file itself, whichever Python is running.
    arguments = ["--ignore-requires-python"]
    if wheel.file.endswith(".whl"):
        name, version, _, tags = parse_wheel_filename(wheel.file)
        tag = min(tags, key=str)
        arguments += (f"--platform={tag.platform}", f"--python-version={tag.interpreter[2:]}")
        arguments.append(f"--abi={tag.abi}")
    else:
        name, version = parse_sdist_filename(wheel.file)
        arguments += AS_SDIST
    requirements = downloads.scratch / "requirements.txt"
    requirements.write_text(f"{name}=={version} --hash=sha256:{wheel.sha256}\n")
    arguments += (f"--requirement={requirements}", f"--dest={downloads.scratch}")
    pip_download(wheel.file, arguments, emit, lambda received: downloads.report(wheel, received))
