"""What a cell is made from, as its manifest tells it: with no secrets, and no local path."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from jaxlib_builder import __version__
from jaxlib_builder.plan import Plan
from jaxlib_builder.project.repository import ProjectRepository
from jaxlib_builder.release.manifest import Manifest
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import shown_settings
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.wheels.public_options import public_bazel_options

# These decide how and where work is done. A failed release is often resumed with other values.
_NO_EFFECT_ON_WHEELS = re.compile(
    r"jobs|offline|output_path|skip_checks|credential_helper|detailed_timestamped_log"
    r"|bazel_startup_options|disk_cache.*|remote_.*"
)


def inputs_digest(plan: Plan, settings: Settings, trees: Sequence[SourceTree]) -> str | None:
    """None where git cannot tell whether the sources change."""
    if not all(tree.commit for tree in trees):
        return None
    shown = shown_settings(settings)
    inputs = [
        __version__,
        [tree.state for tree in trees],
        {name: value for name, value in shown.items() if not _NO_EFFECT_ON_WHEELS.fullmatch(name)},
        # A new tag changes a version from git, and not the commit.
        [str(each.version) for each in plan.staged if isinstance(each, ProjectRepository)],
        toolchains_of(plan, settings),
        # Among these is the tool's own copy of the rules, named after its contents.
        [option for option in plan.options.shared if option.startswith("--override_")],
    ]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def fit_to_publish(manifest: Manifest) -> Manifest:
    """Takes private values out of the options, and folders out of the programs' names."""

    def public(toolchain: dict[str, Any]) -> dict[str, Any]:
        program = toolchain.get("program")
        return {**toolchain, "program": PurePath(program).name} if program else toolchain

    cells = [
        replace(
            cell,
            options=public_bazel_options(cell.options),
            toolchains=list(map(public, cell.toolchains)),
        )
        for cell in manifest.cells
    ]
    return replace(manifest, cells=cells)


def toolchains_of(plan: Plan, settings: Settings) -> list[dict[str, Any]]:
    """A locked toolchain's hash is its lock file's, and that of the machine's own its program's."""
    locked = [
        {
            "name": lock.name,
            "version": lock.version,
            "sha256": hashlib.sha256(lock.to_json().encode()).hexdigest(),
            "archives": {archive.file: archive.sha256 for archive in lock.archives},
        }
        for lock in plan.toolchains
    ]
    programs = {
        "bazel": settings.bazel_path,
        "clang": plan.clang and plan.clang.path,
        "cuda": plan.cuda and plan.cuda.local_toolkit and plan.cuda.local_toolkit / "bin" / "nvcc",
        "rocm": plan.rocm and plan.rocm.path and plan.rocm.path / "bin" / "hipcc",
    }
    local = [
        {"name": name, "program": str(path), "sha256": sha256_of(path)}
        for name, path in programs.items()
        if path and path.is_file()
    ]
    return [*locked, *local]
