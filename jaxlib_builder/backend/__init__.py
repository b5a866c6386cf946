"""The build backend of a kernel workspace, as PEP 517 and PEP 660 define one.

[build-system]
build-backend = "jaxlib_builder.backend"
"""

import fcntl
import os
import shlex
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from jaxlib_builder import events
from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.startup import variables_to_start
from jaxlib_builder.errors import BuilderError, InterruptedRunError, RefusedError
from jaxlib_builder.output.editable import BACKEND_FOLDER
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.project.listing import PKG_INFO
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.layers import name_of
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.settings.values import as_switch
from jaxlib_builder.system import process
from jaxlib_builder.workspaces.kernels import KernelWorkspace, recognise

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

ConfigSettings = Mapping[str, str | list[str]] | None

_PREPARED = "jaxlib-builder-prepared"


@dataclass(frozen=True)
class Request:
    """What an installer asks for: one distribution of the workspace in the current folder."""

    workspace: KernelWorkspace
    settings: Settings
    verbose: bool

    @classmethod
    def read(cls, config_settings: ConfigSettings) -> Self:
        workspace = _workspace_at(Path.cwd())
        given = {name_of(key.lstrip("-")): value for key, value in (config_settings or {}).items()}
        verbose = as_switch(str(given.pop("verbose", "off"))) is not False
        settings = Sources.read(workspace.root, given, os.environ).settings()
        # Files and variables describe the project's whole build; an installer wants its own part.
        settings = replace(
            settings,
            wheels=settings.wheels if "wheels" in given else (JAXLIB,),
            python_version=settings.python_version if "python_version" in given else None,
            editable=settings.editable and "editable" in given,
        )
        _require_one_plain_wheel(settings)
        if (workspace.root / PKG_INFO).is_file():
            settings = _unstamped(settings)
        return cls(workspace, settings, verbose)


def _workspace_at(folder: Path) -> KernelWorkspace:
    if workspace := recognise(folder):
        return workspace
    raise RefusedError(
        f"{folder} is not a kernel workspace, which jaxlib_builder.backend needs.",
        "Give it a WORKSPACE file and a [tool.jaxlib-builder.workspace] table, as "
        "`jaxlib-builder init` does.",
    )


def _require_one_plain_wheel(settings: Settings) -> None:
    for name, values in (
        ("wheels", settings.wheels),
        ("python_version", settings.python_versions(running="")),
    ):
        if len(values) > 1:
            raise RefusedError(
                f"{name} names {', '.join(values)}, and a build backend returns one wheel.",
                f"Name one, or run `jaxlib-builder build --{name}={','.join(values)}`.",
            )
    if settings.editable:
        raise RefusedError(
            "editable is the installer's to choose.", "Leave it out, and run `pip install -e`."
        )


def _unstamped(settings: Settings) -> Settings:
    """Drops the version stamp, since a wheel built from an sdist must have the sdist's version."""
    options = (o for o in settings.bazel_options if not o.startswith("--repo_env=ML_WHEEL_"))
    return replace(
        settings,
        wheel_type=None,
        wheel_build_date=None,
        wheel_git_hash=None,
        wheel_version_suffix=None,
        bazel_options=tuple(options),
    )


def _show(event: events.Event, *, verbose: bool) -> None:
    """Prints an event as plain lines, which an installer relays or shows after a failure."""
    match event:
        case events.StepStarted(title):
            _write(title)
        case events.Notice(text, is_warning):
            _write(f"warning: {text}" if is_warning else text)
        case events.CommandStarted(arguments) if verbose:
            _write(f"$ {shlex.join(arguments)}")
        case events.CommandOutput(line, is_diagnostic) if is_diagnostic or verbose:
            _write(line)


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    """Reports an error as the command line does: its cause and the next step, with no traceback."""
    try:
        yield
    except (BuilderError, KeyboardInterrupt) as raised:
        error = raised if isinstance(raised, BuilderError) else InterruptedRunError()
        if error.details:
            _write(f"\n{error.details}\n")
        for line in error.message.splitlines():
            _write(f"error: {line}")
        _write(error.advice)
        if error.log and error.log.exists():
            _write(f"Full log: {error.log}")
        raise SystemExit(error.exit_status) from None


def _write(line: str) -> None:
    sys.stderr.write(line + "\n")
    sys.stderr.flush()


def get_requires_for_build_wheel(config_settings: ConfigSettings = None) -> list[str]:
    """Returns nothing, since compilers and headers come from the toolchain store."""
    return []


get_requires_for_build_sdist = get_requires_for_build_editable = get_requires_for_build_wheel


@_errors_as_messages()
def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    request = Request.read(config_settings)
    version = request.workspace.stamped_project(request.settings).version
    return write_sdist(request.workspace, version, Path(sdist_directory)).name


@_errors_as_messages()
def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    folder = Path(wheel_directory)
    return (_copy_prepared(metadata_directory, folder) or _make_wheel(config_settings, folder)).name


@_errors_as_messages()
def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    folder = Path(wheel_directory)
    wheel = _copy_prepared(metadata_directory, folder) or _make_editable(config_settings, folder)
    return wheel.name


@_errors_as_messages()
def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    return _prepare(_make_wheel, config_settings, Path(metadata_directory))


@_errors_as_messages()
def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    return _prepare(_make_editable, config_settings, Path(metadata_directory))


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


def _copy_prepared(metadata_directory: str | None, folder: Path) -> Path | None:
    """Copies the wheel that `_prepare` kept into `folder`, if there is one."""
    kept = Path(metadata_directory).parent.glob(f"{_PREPARED}/*.whl") if metadata_directory else ()
    return next((_copy(wheel, folder) for wheel in kept), None)


def _make_wheel(config_settings: ConfigSettings, folder: Path) -> Path:
    request = Request.read(config_settings)
    return _build(request, replace(request.settings, output_path=folder.resolve()))


def _make_editable(config_settings: ConfigSettings, folder: Path) -> Path:
    """Returns a wheel that points at the folder which `build --editable` writes and refreshes."""
    request = Request.read(config_settings)
    linked = _build(request, replace(request.settings, editable=True))
    (wheel,) = (linked / BACKEND_FOLDER).glob("*.whl")
    return _copy(wheel, folder)


def _copy(wheel: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(wheel, folder))


def _build(request: Request, settings: Settings) -> Path:
    host, emit = Host.current(), partial(_show, verbose=request.verbose)
    pipeline = Pipeline(request.workspace, settings, host, emit)
    with _cleaned_up_afterwards(pipeline.plans[0], host, emit):
        (built,) = pipeline.build().wheels
    return built.path


@contextmanager
def _cleaned_up_afterwards(plan: Plan, host: Host, emit: events.Emit) -> Iterator[None]:
    """Afterwards removes Bazel's server and files, unless the command line has built here before.

    Installers build in folders that they then delete. The disk cache keeps what was compiled.
    """
    state_dir, rc_file = state_dir_of(plan.workspace, host), plan.workspace / RC_FILE
    with _locked_folder(plan.workspace), ExitStack() as afterwards:
        if not state_dir.exists():
            afterwards.callback(_remove_read_only_tree, state_dir)
            if not rc_file.exists():
                afterwards.callback(rc_file.unlink, missing_ok=True)
            afterwards.callback(_remove_links, plan.workspace, set(plan.workspace.glob("bazel-*")))
            afterwards.callback(_stop_server, plan, emit)
        yield


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    """Locks the folder itself, since a lock file would be left behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks only what is open for writing.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _stop_server(plan: Plan, emit: events.Emit) -> None:
    # Pass the startup options, since a failed build may have removed the rc file with them.
    program, *startup = plan.launcher
    command = [program, *plan.options.startup, *startup, "shutdown"]
    variables = variables_to_start(plan.locked_bazel, lambda _: None)
    with suppress(BuilderError):  # Bazel itself could not be fetched.
        process.run(command, lambda _: None, emit, plan.workspace, variables)


def _remove_links(workspace: Path, kept: set[Path]) -> None:
    for link in filter(Path.is_symlink, set(workspace.glob("bazel-*")) - kept):
        link.unlink()


def _remove_read_only_tree(tree: Path) -> None:
    # Bazel makes its output folders read-only.
    for folder, _, _ in os.walk(tree):
        Path(folder).chmod(0o700)
    shutil.rmtree(tree, ignore_errors=True)
