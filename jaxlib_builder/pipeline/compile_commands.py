"""Keeps a kernel workspace's compile_commands.json up to date."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.bazel.compile_commands import COMPILE_COMMANDS, Entry, entry_for, own_entries
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, step
from jaxlib_builder.pipeline.build import ConfiguredBazel, Pipeline
from jaxlib_builder.pipeline.cc_tests import SKIPPING, find_cc_tests
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import CUDA_PLUGIN
from jaxlib_builder.system.files import replacing
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_ASPECT = (
    "--aspects=@jaxlib_builder//toolchains/cc:compile_commands.bzl%compile_commands",
    "--output_groups=compile_commands",
    "--norun_validations",
)


def write_compile_commands(
    workspace: KernelWorkspace, settings: Settings, host: Host, emit: Emit
) -> list[Path]:
    """Returns the sources that the file covers. Unless wheels are named, CUDA's are among them."""
    _earlier_entries(workspace.root)
    if settings.source_of("wheels") != "flag" and CUDA_PLUGIN in workspace.targets:
        settings = workspace.also_building([workspace.targets[CUDA_PLUGIN]], settings)
    with Pipeline(workspace, replace(settings, editable=False), host, emit).bazel() as bazel:
        return refresh_compile_commands(bazel, find_cc_tests(bazel, workspace.project), emit)


def refresh_compile_commands(
    bazel: ConfiguredBazel, tests: Sequence[str], emit: Emit
) -> list[Path]:
    """Sources that neither the plan's wheels nor `tests` reach keep the entries that they have."""
    root = bazel.plan.workspace
    earlier = _earlier_entries(root)
    by_file = {each["file"]: each for each in earlier if _is_still_true(each, root)}
    with step(f"Writing {COMPILE_COMMANDS}", emit):
        wheels = (wheel.target for wheel in bazel.plan.wheels)
        events = bazel.run("build", *_ASPECT, SKIPPING, *wheels, *tests)
        lists = [path for path in events.aspect_outputs if path.name.endswith(COMPILE_COMMANDS)]
        commands = [command for path in sorted(lists) for command in json.loads(path.read_bytes())]
        # Of a source's several commands the last counts, and that is not ROCm's.
        for command in sorted(commands, key=lambda each: "-DJAXLIB_BUILDER_ROCM" not in each):
            entry = entry_for(command, root, events.execution_root)
            by_file[entry["file"]] = entry
        entries = [by_file[name] for name in sorted(by_file)]
        if entries and entries != earlier:
            with replacing(root / COMPILE_COMMANDS) as file:
                file.write(json.dumps(entries, indent=1).encode() + b"\n")
    return [Path(entry["file"]) for entry in entries]


def _earlier_entries(root: Path) -> list[Entry]:
    entries = own_entries(root / COMPILE_COMMANDS)
    if entries is None:
        raise RefusedError(
            f"jaxlib-builder did not write {root / COMPILE_COMMANDS}, and leaves it as it is.",
            "Delete or move it to get one for this build.",
        )
    return entries


def _is_still_true(entry: Entry, root: Path) -> bool:
    paths = (entry["file"], entry["arguments"][0])
    return entry["directory"] == str(root) and all(Path(path).exists() for path in paths)
