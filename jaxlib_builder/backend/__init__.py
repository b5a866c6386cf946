"""The build backend of a kernel workspace, as PEP 517 and PEP 660 define one.

[build-system]
build-backend = "jaxlib_builder.backend"
"""

import shutil
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.backend.footprint import left_as_found
from jaxlib_builder.backend.log import Log, errors_as_messages
from jaxlib_builder.backend.request import ConfigSettings, Request
from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.output.linked_project import BACKEND_FOLDER
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.settings.host import Host

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

_PREPARED = "jaxlib-builder-prepared"


def get_requires_for_build_wheel(config_settings: ConfigSettings = None) -> list[str]:
    """Compilers and headers come from the toolchain store, not from the installer."""
    return []


get_requires_for_build_sdist = get_requires_for_build_editable = get_requires_for_build_wheel


@errors_as_messages()
def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    request = Request.read(config_settings)
    return write_sdist(request.workspace, request.project().version, Path(sdist_directory)).name


@errors_as_messages()
def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    folder = Path(wheel_directory)
    return (_prepared(metadata_directory, folder) or _wheel(config_settings, folder)).name


@errors_as_messages()
def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    folder = Path(wheel_directory)
    return (_prepared(metadata_directory, folder) or _editable(config_settings, folder)).name


@errors_as_messages()
def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    return _prepare(_wheel, config_settings, Path(metadata_directory))


@errors_as_messages()
def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    return _prepare(_editable, config_settings, Path(metadata_directory))


def _prepare(
    make: Callable[[ConfigSettings, Path], Path], config_settings: ConfigSettings, folder: Path
) -> str:
    """Builds the wheel, keeps it for the next hook, and unpacks its .dist-info folder.

    PEP 517 wants the two identical, and the tag and the licences depend on what gets linked.
    """
    shutil.rmtree(folder / _PREPARED, ignore_errors=True)
    with zipfile.ZipFile(make(config_settings, folder / _PREPARED)) as wheel:
        names = [name for name in wheel.namelist() if name.partition("/")[0].endswith(".dist-info")]
        wheel.extractall(folder, (name for name in names if not name.endswith("/RECORD")))
    return names[0].partition("/")[0]


def _prepared(metadata_directory: str | None, folder: Path) -> Path | None:
    """Copies the wheel that `_prepare` kept into `folder`, if there is one."""
    kept = Path(metadata_directory).parent.glob(f"{_PREPARED}/*.whl") if metadata_directory else ()
    return next((_copy(wheel, folder) for wheel in kept), None)


def _wheel(config_settings: ConfigSettings, folder: Path) -> Path:
    request = Request.read(config_settings)
    settings = replace(request.settings, output_path=folder.resolve())
    return _build(replace(request, settings=settings))


def _editable(config_settings: ConfigSettings, folder: Path) -> Path:
    """Returns a wheel that points at the folder which `build --editable` writes and refreshes."""
    request = Request.read(config_settings)
    linked = _build(replace(request, settings=replace(request.settings, editable=True)))
    (wheel,) = (linked / BACKEND_FOLDER).glob("*.whl")
    return _copy(wheel, folder)


def _copy(wheel: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(wheel, folder))


def _build(request: Request) -> Path:
    host, log = Host.current(), Log(request.verbose)
    pipeline = Pipeline(request.workspace, request.settings, host, log.show)
    with left_as_found(pipeline.plans[0], host, log.show):
        (built,) = pipeline.build().wheels
    return built.path
