"""Readies a workspace for a Bazel command of the user's own, as the last build set it up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.rc_files import written_options
from jaxlib_builder.bazel.sanitizers import ASAN, asks_for_asan
from jaxlib_builder.bazel.startup import variables_to_start
from jaxlib_builder.events import Emit
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import load_settings
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.store.probes import is_program
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.process import Variables
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.matrix import plan_matrix

_NEED_NO_COMPILER = (None, "clean", "help", "shutdown", "version")


@dataclass(frozen=True)
class Invocation:
    """A command to run, with the changes to make to this process's environment."""

    arguments: tuple[str, ...]
    folder: Path
    environment: Variables


def prepare_bazel(
    arguments: Sequence[str], workspace: Workspace, host: Host, emit: Emit
) -> Invocation | None:
    """Returns the command that runs Bazel with `arguments`, or None if there is nothing to do."""
    # Inside the workspace, relative labels keep their meaning.
    folder = Path.cwd() if Path.cwd().is_relative_to(workspace.root) else workspace.root
    words = [argument for argument in arguments if not argument.startswith("-")]
    targets = () if words[:1] in (["help"], ["info"]) else words[1:]
    labels = [_absolute_label(word, folder.relative_to(workspace.root)) for word in targets]
    settings, host = _last_request(workspace, host)
    settings = workspace.also_building(labels, replace(settings, output_path=None))
    if asks_for_asan(arguments):  # This brings the runtime, and leaves the config to the command.
        settings = replace(settings, config=(ASAN,))

    bazel_only = next(iter(words), None) in _NEED_NO_COMPILER
    plan = plan_matrix(workspace, settings, host)[0] if bazel_only else None
    if plan and words == ["shutdown"] and plan.locked_bazel and not plan.locked_bazel.exists():
        return None  # No server runs from a Bazel that has not been fetched.
    if plan and _needs_no_configuring(plan):
        launcher = _launcher_alone(plan, Store(host, settings.offline), emit)
    else:
        pipeline = Pipeline(workspace, settings, host, emit)
        pipeline.configure(bazel_only=bazel_only)
        plan = pipeline.plans[0]
        launcher = plan.launcher
    if list(arguments) == ["--version"]:  # Bazel takes it only when it stands alone.
        launcher = launcher[:1]
    if plan.overlay and plan.overlay.is_dir():
        folder = plan.overlay
    variables = variables_to_start(plan.locked_bazel, emit, plan.bazel_variables)
    return Invocation((*launcher, *arguments), folder, variables)


def _last_request(workspace: Workspace, host: Host) -> tuple[Settings, Host]:
    if saved := load_settings(state_dir_of(workspace.root, host)):
        return saved.settings, saved.restored(host)
    return Sources.read(workspace.root, {}, host.environment).settings(), host


def _needs_no_configuring(plan: Plan) -> bool:
    """Says whether to leave the rc file alone: stopping must work even when a build would not."""
    has_a_bazel = plan.locked_bazel is not None or is_program(Path(plan.launcher[0]))
    is_refused = any(not problem.is_warning for problem in plan.problems)
    return has_a_bazel and (is_refused or (plan.bazel_workspace / RC_FILE).exists())


def _launcher_alone(plan: Plan, store: Store, emit: Emit) -> tuple[str, ...]:
    for lock in (each for each in plan.toolchains if each.name == "bazel"):
        store.ensure(lock, emit)
    # Given twice, they would count as other options, and Bazel would restart its server.
    startup = () if written_options(plan.bazel_workspace, ["startup"]) else plan.options.startup
    return (plan.launcher[0], *startup, *plan.launcher[1:])


def _absolute_label(word: str, package: Path) -> str:
    if "//" in word:
        return word.lstrip("@")
    below, _, name = word.rpartition(":")
    return f"//{'/'.join((package / below).parts)}:{name}"
