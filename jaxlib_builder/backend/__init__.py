"""The build backend of a kernel workspace, as PEP 517 and PEP 660 define one.

[build-system]
build-backend = "jaxlib_builder.backend"
"""

import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.backend.footprint import left_as_found
from jaxlib_builder.backend.log import Log, errors_as_messages
from jaxlib_builder.backend.request import ConfigSettings, Request
from jaxlib_builder.linked_project import BACKEND_FOLDER
from jaxlib_builder.pipeline import Pipeline
from jaxlib_builder.sdist import write_sdist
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
    return _build_wheel(Request.read(config_settings), Path(wheel_directory)).name


@errors_as_messages()
def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    """Installs the folder that `build --editable` writes, so that this command refreshes it."""
    request = Request.read(config_settings)
    folder = _build(replace(request, settings=replace(request.settings, editable=True)))
    (wheel,) = (folder / BACKEND_FOLDER).glob("*.whl")
    Path(wheel_directory).mkdir(parents=True, exist_ok=True)
    shutil.copy(wheel, wheel_directory)
    return wheel.name


@errors_as_messages()
def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    """Compiles nothing where the [project] table says it all."""
    request = Request.read(config_settings)
    if not request.has_declared_metadata():
        return _metadata_by_building(request, Path(metadata_directory))
    project = request.project()
    folder = Path(metadata_directory, f"{project.package}-{project.version}.dist-info")
    for name, content in project.dist_info({}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content)
    return folder.name


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def _metadata_by_building(request: Request, folder: Path) -> str:
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(_build_wheel(request, Path(scratch))) as wheel,
    ):
        names = [name for name in wheel.namelist() if name.partition("/")[0].endswith(".dist-info")]
        wheel.extractall(folder, (name for name in names if not name.endswith("/RECORD")))
    return names[0].partition("/")[0]


def _build_wheel(request: Request, folder: Path) -> Path:
    settings = replace(request.settings, output_path=folder.resolve())
    return _build(replace(request, settings=settings))


def _build(request: Request) -> Path:
    host, log = Host.current(), Log(request.verbose)
    pipeline = Pipeline(request.workspace, request.settings, host, log.show)
    with left_as_found(pipeline.plans[0], host, log.show):
        (built,) = pipeline.build().wheels
    return built.path
