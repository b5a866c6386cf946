"""Builds and checks one cell, into a folder that outlives the run so that the next can resume."""

import hashlib
import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, step
from jaxlib_builder.output.symbols import build_ids_of, symbols_in
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import Plan
from jaxlib_builder.project.repository import ProjectRepository
from jaxlib_builder.release.inputs import BuildInputs
from jaxlib_builder.release.manifest import (
    CellRecord,
    FileRecord,
    Identity,
    Manifest,
    SymbolsRecord,
)
from jaxlib_builder.release.matrix import Cell, Matrix
from jaxlib_builder.release.parts import Part
from jaxlib_builder.release.policy import Checker
from jaxlib_builder.release.product import Product
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import shown_settings
from jaxlib_builder.system.files import sha256_of

# These decide how and where work is done. A failed release is often resumed with other values.
_NO_EFFECT_ON_WHEELS = re.compile(
    r"jobs|offline|output_path|skip_checks|credential_helper|detailed_timestamped_log"
    r"|bazel_startup_options|disk_cache.*|remote_.*"
)


@dataclass(frozen=True)
class CellJob:
    """The work for one cell. `trees` are the sources: the workspace, then any local XLA."""

    cell: Cell
    matrix: Matrix
    product: Product
    plan: Plan
    trees: tuple[SourceTree, ...]
    inputs: BuildInputs

    @property
    def _inputs_digest(self) -> str | None:
        """Returns a hash of all that decides the wheels, or None if git tracks no sources."""
        if not all(tree.commit for tree in self.trees):
            return None
        plan, shown = self.plan, shown_settings(self.cell.settings)
        inputs = [
            __version__,
            [tree.state for tree in self.trees],
            {key: value for key, value in shown.items() if not _NO_EFFECT_ON_WHEELS.fullmatch(key)},
            # A new tag changes a version from git, and not the commit.
            [str(each.version) for each in plan.staged if isinstance(each, ProjectRepository)],
            _toolchain_records(plan, self.cell.settings),
            # Among these is the tool's own copy of the rules, named after its contents.
            [option for option in plan.options.shared if option.startswith("--override_")],
        ]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()

    @property
    def identity(self) -> Identity | None:
        """Returns the release's identity, if its version is known before the build."""
        version = self.product.version(self.cell.settings)
        return self._identity(str(version)) if version else None

    def finished(self, checker: Checker) -> Part | None:
        """Returns the result of an earlier run, if this run would make the same."""
        part = Part.intact_cells(self.plan.output_dir)
        if part is None or (digest := self._inputs_digest) is None:
            return None
        record = part.manifest.cells[0]
        if record.inputs != digest or (
            checker.smokes_files(record.files) and not record.smoke_tested
        ):
            return None
        if not self.inputs.matches_saved_digest(part.folder):
            return None
        # The matrix may have grown since.
        identity = replace(part.manifest.identity, matrix=list(self.matrix.names))
        return replace(part, manifest=replace(part.manifest, identity=identity))

    def run(self, checker: Checker, host: Host, emit: Emit) -> Part:
        folder, settings = self.plan.output_dir, self.cell.settings
        shutil.rmtree(folder, ignore_errors=True)
        pipeline = Pipeline(self.product.workspace, settings, host, emit, expects_changes=True)
        with pipeline.bazel() as bazel, step("Listing the sources", emit):
            self.inputs.check_sources(bazel)
        outcome = pipeline.build()
        wheels = [wheel.path for wheel in outcome.wheels]
        self._refuse_other_versions(wheels)
        sdists = [*outcome.sdists, *self.product.write_sdists(settings, folder)]
        self._refuse_changed_sources()
        needed = {**checker.check(wheels, self.cell.python), **{path: [] for path in sdists}}
        files = {path.name: file_record(path, libraries) for path, libraries in needed.items()}
        record = self._record(list(files), checker.smokes_files(files))
        manifest = Manifest(self._identity(files[wheels[0].name].version), [record.public()], files)
        self.inputs.save_digest(folder)
        manifest.write(folder)
        return Part(folder, manifest)

    def _refuse_other_versions(self, wheels: Sequence[Path]) -> None:
        """Fails if old rules dropped part of the stamp: a candidate could pass for the release."""
        stamp, known = self.matrix.stamp, self.product.version(self.cell.settings)
        for wheel in wheels:
            version = parse_wheel_filename(wheel.name)[1]
            wanted = known or version
            # JAX has spelled the versions of the other types in many ways.
            if not (known or self.plan.bases) and stamp.type in ("release", "nightly"):
                wanted = Version(version.base_version + stamp.suffix)
            if version != wanted:
                raise BuilderError(
                    f"{wheel.name} should have the version {wanted}, so nothing was published.",
                    "These sources cannot take that stamp. Choose another, or newer sources.",
                )

    def _refuse_changed_sources(self) -> None:
        for tree in self.trees:
            now = SourceTree.read(tree.root)
            if now.state != tree.state:
                raise BuilderError(
                    f"The sources in {tree.root} changed while {self.cell.name} was being built.",
                    "Leave them alone during a release; have git ignore any log written there.",
                    details="\n".join(now.changed),
                )

    def _identity(self, version: str) -> Identity:
        return Identity(
            project=self.product.name,
            version=version,
            wheel_type=self.matrix.stamp.type,
            commit=self.trees[0].commit,
            changes=self.trees[0].digest_of_changes,
            matrix=list(self.matrix.names),
        )

    def _record(self, files: Sequence[str], smoke_tested: bool) -> CellRecord:
        local_xla, pinned_xla = self.trees[1:], self.plan.xla.pinned if self.plan.xla else None
        return CellRecord(
            name=self.cell.name,
            accelerator=self.cell.accelerator,
            python=self.cell.python,
            files=sorted(files),
            smoke_tested=smoke_tested,
            builder=__version__,
            inputs=self._inputs_digest,
            xla_revision=local_xla[0].commit if local_xla else pinned_xla,
            options=list(self.plan.options.shared),
            toolchains=_toolchain_records(self.plan, self.cell.settings),
            target_cpu=self.cell.settings.target_cpu,
        )


def file_record(path: Path, needed: list[str]) -> FileRecord:
    """Describes a wheel or an sdist, with the debug symbols that its folder has for it."""
    symbols = [
        SymbolsRecord(build_id, sha256_of(file), file.stat().st_size)
        for build_id, file in symbols_in(path.parent, build_ids_of([path])).items()
    ]
    return FileRecord(path.name, sha256_of(path), path.stat().st_size, needed, symbols)


def _toolchain_records(plan: Plan, settings: Settings) -> list[dict[str, Any]]:
    """Describes each toolchain, with the hash of its lock or, for a local one, of its program."""
    locked = [
        {
            "name": lock.full_name,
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
