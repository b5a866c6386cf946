"""Keeps a kernel workspace's compile_commands.json up to date."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.bazel.compile_commands import COMPILE_COMMANDS, Entry, entry_for, own_entries
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, step
from jaxlib_builder.pipeline.build import ConfiguredBazel, Pipeline
from jaxlib_builder.pipeline.cc_tests import SKIP_INCOMPATIBLE, find_cc_tests
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import CUDA_PLUGIN
from jaxlib_builder.system.files import atomic_write
from jaxlib_builder.workspaces.kernels import KernelWorkspace

_ASPECT = (
    "--aspects=@jaxlib_builder//toolchains/cc:compile_commands.bzl%compile_commands",
    "--output_groups=compile_commands",
    "--norun_validations",
)


def write_compile_commands(
    workspace: KernelWorkspace, settings: Settings, host: Host, emit: Emit
) -> list[Path]:
    """Writes the file, and returns its sources. Unless wheels are named, it covers CUDA's too."""
    _earlier_entries(workspace.root)  # Refuses another tool's file before anything is fetched.
    if settings.source_of("wheels") != "flag" and CUDA_PLUGIN in workspace.targets:
        settings = workspace.also_building([workspace.targets[CUDA_PLUGIN]], settings)
    with Pipeline(workspace, replace(settings, editable=False), host, emit).bazel() as bazel:
        return refresh_compile_commands(bazel, find_cc_tests(bazel, workspace.project), emit)


def refresh_compile_commands(
    bazel: ConfiguredBazel, tests: Sequence[str], emit: Emit
) -> list[Path]:
    """Updates the entries that the plan's wheels and `tests` reach, and returns all sources."""
    root = bazel.plan.workspace
    earlier = _earlier_entries(root)
    by_file = {each["file"]: each for each in earlier if _is_still_valid(each, root)}
    with step(f"Writing {COMPILE_COMMANDS}", emit):
        wheels = (wheel.target for wheel in bazel.plan.wheels)
        events = bazel.run("build", *_ASPECT, SKIP_INCOMPATIBLE, *wheels, *tests)
        lists = [path for path in events.aspect_outputs if path.name.endswith(COMPILE_COMMANDS)]
        commands = [command for path in sorted(lists) for command in json.loads(path.read_bytes())]
        # A source's last command wins, so ROCm's go first and count only if there is no other.
        for command in sorted(commands, key=lambda each: "-DJAXLIB_BUILDER_ROCM" not in each):
            entry = entry_for(command, root, events.execution_root)
            by_file[entry["file"]] = entry
        entries = [by_file[name] for name in sorted(by_file)]
        if entries and entries != earlier:
            with atomic_write(root / COMPILE_COMMANDS) as file:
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


def _is_still_valid(entry: Entry, root: Path) -> bool:
    paths = (entry["file"], entry["arguments"][0])
    return entry["directory"] == str(root) and all(Path(path).exists() for path in paths)
