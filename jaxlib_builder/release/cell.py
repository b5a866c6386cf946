"""Builds and checks one cell, into a folder that outlives the run so that the next can resume."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from jaxlib_builder import __version__
from jaxlib_builder.backend.sdist import write_sdist
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import Emit, step
from jaxlib_builder.pipeline.build import Pipeline
from jaxlib_builder.plan import Plan
from jaxlib_builder.release import provenance
from jaxlib_builder.release.checks import Checker
from jaxlib_builder.release.manifest import CellRecord, FileRecord, Identity, Manifest
from jaxlib_builder.release.matrix import Cell, Matrix
from jaxlib_builder.release.parts import Part
from jaxlib_builder.release.reads import Reads
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.system.files import sha256_of
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.kernels import KernelWorkspace


@dataclass(frozen=True)
class CellJob:
    """The plan's output folder is the cell's. `trees` are the workspace, then any local XLA."""

    cell: Cell
    matrix: Matrix
    workspace: Workspace
    plan: Plan
    trees: tuple[SourceTree, ...]
    reads: Reads

    @property
    def _inputs(self) -> str | None:
        return provenance.inputs_digest(self.plan, self.cell.settings, self.trees)

    @property
    def identity(self) -> Identity | None:
        """It is None in a JAX checkout, where only the wheels tell the version for certain."""
        if not isinstance(self.workspace, KernelWorkspace):
            return None
        return self._identity(str(self.workspace.stamped_project(self.cell.settings).version))

    def finished(self, *, smoke_tested: bool) -> Part | None:
        """What an earlier run left, if it is what this one would make."""
        part = Part.intact_cells(self.plan.output_dir)
        if part is None or self._inputs is None:
            return None
        record = part.manifest.cells[0]
        if record.inputs != self._inputs or (smoke_tested and not record.smoke_tested):
            return None
        if not self.reads.are_as_noted_in(part.folder):
            return None
        # The matrix may have grown since.
        identity = replace(part.manifest.identity, matrix=list(self.matrix.names))
        return replace(part, manifest=replace(part.manifest, identity=identity))

    def run(self, checker: Checker, host: Host, emit: Emit) -> Part:
        folder = self.plan.output_dir
        shutil.rmtree(folder, ignore_errors=True)
        pipeline = Pipeline(self.workspace, self.cell.settings, host, emit, expects_changes=True)
        with pipeline.bazel() as bazel, step("Listing the sources", emit):
            self.reads.ask(bazel)
        outcome = pipeline.build()
        wheels = [wheel.path for wheel in outcome.wheels]
        self._refuse_other_versions(wheels)
        sdists = [*outcome.sdists, *self._kernel_sdist(folder)]
        self._refuse_moving_sources()
        needed = {**checker.check(wheels), **{path: [] for path in sdists}}
        files = {
            path.name: FileRecord(path.name, sha256_of(path), path.stat().st_size, libraries)
            for path, libraries in needed.items()
        }
        record = self._record(list(files), checker.smokes)
        manifest = Manifest(self._identity(files[wheels[0].name].version), [record], files)
        manifest = provenance.fit_to_publish(manifest)
        self.reads.note_in(folder)
        manifest.write(folder)
        return Part(folder, manifest)

    def _kernel_sdist(self, folder: Path) -> list[Path]:
        if not isinstance(self.workspace, KernelWorkspace):
            return []
        version = self.workspace.stamped_project(self.cell.settings).version
        return [write_sdist(self.workspace, version, folder, self.trees[0].outputs)]

    def _refuse_other_versions(self, wheels: Sequence[Path]) -> None:
        """Old rules drop a part of a stamp, and a candidate would then pass for the release."""
        stamp = self.matrix.stamp
        for wheel in wheels:
            wanted = version = parse_wheel_filename(wheel.name)[1]
            if isinstance(self.workspace, KernelWorkspace):
                wanted = self.workspace.stamped_project(self.cell.settings).version
            elif stamp.type in ("release", "nightly"):  # JAX has spelled the others many ways.
                wanted = Version(version.base_version + stamp.suffix)
            if version != wanted:
                raise BuilderError(
                    f"{wheel.name} should have the version {wanted}, so nothing was published.",
                    "These sources cannot take that stamp. Choose another, or newer sources.",
                )

    def _refuse_moving_sources(self) -> None:
        for tree in self.trees:
            now = SourceTree.read(tree.root)
            if now.state != tree.state:
                raise BuilderError(
                    f"The sources in {tree.root} changed while {self.cell.name} was being built.",
                    "Leave them alone during a release; have git ignore any log written there.",
                    details="\n".join(now.changed),
                )

    def _identity(self, version: str) -> Identity:
        workspace, tree = self.workspace, self.trees[0]
        name = workspace.project.metadata.name if isinstance(workspace, KernelWorkspace) else "jax"
        return Identity(
            project=name,
            version=version,
            wheel_type=self.matrix.stamp.type,
            commit=tree.commit,
            changes=tree.digest_of_changes,
            matrix=list(self.matrix.names),
        )

    def _record(self, files: Sequence[str], smoke_tested: bool) -> CellRecord:
        local_xla = self.trees[1:]
        return CellRecord(
            name=self.cell.name,
            accelerator=self.cell.accelerator,
            python=self.cell.python,
            files=sorted(files),
            smoke_tested=smoke_tested,
            builder=__version__,
            inputs=self._inputs,
            xla_revision=local_xla[0].commit if local_xla else self.plan.xla_revision,
            options=list(self.plan.options.shared),
            toolchains=provenance.toolchains_of(self.plan, self.cell.settings),
        )
