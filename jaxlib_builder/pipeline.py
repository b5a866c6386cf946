"""The steps of a build: plan, preflight, provision, Bazel, collect, verify, publish."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.bazel.runner import Actions, BadInvocationError, Built, run_build
from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, step
from jaxlib_builder.files import locked, restored_on, sha256_of, write_private
from jaxlib_builder.plan import Plan, PlannedWheel, state_dir_of
from jaxlib_builder.preflight import preflight
from jaxlib_builder.provision.locks import Lock
from jaxlib_builder.provision.store import Store
from jaxlib_builder.publish import publish
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.saved import SETTINGS_FILE, save_settings
from jaxlib_builder.workspaces import Workspace


@dataclass(frozen=True)
class PublishedWheel:
    selector: str
    path: Path
    sha256: str
    size: int
    gpu_code: GpuCode


@dataclass(frozen=True)
class Outcome:
    wheels: list[PublishedWheel]
    actions: Actions


class Pipeline:
    """Making one plans and checks the request, and changes nothing."""

    def __init__(self, workspace: Workspace, settings: Settings, host: Host, emit: Emit) -> None:
        self.plan: Plan = workspace.plan(settings, host)
        preflight(self.plan, settings, host, emit)
        # Pinned, so that a later `bazel` command under another Python keeps this one.
        self._settings = replace(
            settings, python_version=settings.python_version or host.python_version
        )
        self._store = Store(host)
        self._state_dir = state_dir_of(workspace.root, host)
        self._emit = emit

    def configure(self, *, bazel_only: bool = False) -> None:
        needed = [lock for lock in self.plan.toolchains if lock.name == "bazel" or not bazel_only]
        with self._configured(needed):
            pass

    def build(self) -> Outcome:
        plan, emit = self.plan, self._emit
        with (
            self._configured(plan.toolchains),
            tempfile.TemporaryDirectory(dir=self._state_dir) as scratch,
        ):
            with step(f"Building {', '.join(wheel.selector for wheel in plan.wheels)}", emit):
                built = run_build(plan.command, plan.options, plan.workspace, self._state_dir, emit)
            files = {wheel: _collect(wheel, built, Path(scratch)) for wheel in plan.wheels}
            with step("Verifying", emit):
                wheels = [_verify(wheel, file, plan.output_dir) for wheel, file in files.items()]
            publish(list(files.values()), plan.output_dir)
        return Outcome(wheels, built.actions)

    @contextmanager
    def _configured(self, toolchains: Iterable[Lock]) -> Iterator[None]:
        """Fetches the toolchains and holds the workspace, with this plan's options in force."""
        for lock in toolchains:
            self._store.ensure(lock, self._emit)
        rc_file = self.plan.workspace / RC_FILE
        with (
            locked(self._state_dir / "lock", "another build in this workspace", self._emit),
            # Options that Bazel rejects would otherwise break every later `bazel` command.
            restored_on(BadInvocationError, rc_file, self._state_dir / SETTINGS_FILE),
        ):
            write_private(rc_file, self.plan.options.as_rc_file())
            save_settings(self._settings, self._state_dir)
            yield


def _collect(wheel: PlannedWheel, built: Built, scratch: Path) -> Path:
    """Copies the wheel out of Bazel's reach, so that what is verified is what is published."""
    files = [file for file in built.outputs.get(wheel.target, []) if file.suffix == ".whl"]
    if len(files) != 1:
        raise BuilderError(
            f"{wheel.target} made {len(files)} wheels, and {wheel.selector} needs one.",
            "Check that the target is a kernel_wheel, and that no Bazel option skips building it.",
        )
    if (scratch / files[0].name).exists():
        raise BuilderError(
            f"{wheel.selector} and another wheel are both named {files[0].name}.",
            "Check that only the plugin's extension depends on a gpu_library.",
        )
    return shutil.copyfile(files[0], scratch / files[0].name)


def _verify(wheel: PlannedWheel, file: Path, output_dir: Path) -> PublishedWheel:
    from jaxlib_builder.verify import Expectations, verify_wheel

    facts = verify_wheel(file, Expectations(gpu_code=wheel.gpu_code))
    size = file.stat().st_size
    return PublishedWheel(
        wheel.selector, output_dir / file.name, sha256_of(file), size, facts.gpu_code
    )
