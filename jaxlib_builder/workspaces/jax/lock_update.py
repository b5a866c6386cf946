"""The commands that refresh a checkout's Python lock files."""

import sys
from dataclasses import dataclass

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import ChosenBazel, choose_bazel
from jaxlib_builder.targets.python import Python
from jaxlib_builder.workspaces.jax import options, refusals
from jaxlib_builder.workspaces.jax.checkout import Checkout

_UV_SCRIPT = "build/update_requirements_uv.py"


@dataclass(frozen=True)
class LockUpdate:
    commands: tuple[tuple[str, ...], ...]
    bazel: ChosenBazel | None = None
    notes: tuple[str, ...] = ()


def plan_lock_update(
    checkout: Checkout, settings: Settings, host: Host, *, nightly: bool
) -> LockUpdate:
    """Plans the update with its options on the command line, so that the rc file stays as it is."""
    if (checkout.root / _UV_SCRIPT).is_file():
        command = (sys.executable, _UV_SCRIPT, *["--nightly"] * nightly)
        note = "This checkout updates the lock of every Python, whatever --python_version says."
        return LockUpdate((command,), notes=(note,) if settings.python_version else ())
    bazel = choose_bazel(
        settings, host, checkout.bazel_version, prefer_path=True, workspace=checkout.root
    )
    pythons = settings.python_versions(host.python_version)
    unlocked = (each for python in pythons for each in refusals.python_has_a_lock(checkout, python))
    for problem in (*bazel.problems, *unlocked):
        raise RefusedError(problem.message, problem.advice)
    startup = (*options.output_location(settings, host), *bazel.startup)
    commands = (
        (
            *(*bazel.launcher, *startup, *settings.bazel_startup_options, "run"),
            *(*options.python_options(python), "--verbose_failures=true", *settings.bazel_options),
            _target(checkout, python, nightly),
        )
        for python in pythons
    )
    return LockUpdate(tuple(commands), bazel, bazel.notes)


def _target(checkout: Checkout, python: Python, nightly: bool) -> str:
    has_own_list = (checkout.root / "build" / "freethreading-requirements.txt").is_file()
    free_threaded = has_own_list and python.is_free_threaded
    return f"//build:requirements{'_nightly' * nightly}{'_ft' * free_threaded}.update"
