"""The steps of a release: check every cell's plan, build those that are unfinished, publish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from jaxlib_builder.events import Emit, Event, Notice, step
from jaxlib_builder.output.swap import locked_output_folder
from jaxlib_builder.plan import refuse_unlocked, state_dir_of
from jaxlib_builder.preflight import preflight
from jaxlib_builder.release.cell import CellJob
from jaxlib_builder.release.folder import ReleaseFolder
from jaxlib_builder.release.inputs import BuildInputs
from jaxlib_builder.release.manifest import Identity, Manifest
from jaxlib_builder.release.matrix import Cell, Matrix
from jaxlib_builder.release.parts import Part, join, parts_of_one_release, with_earlier_cells
from jaxlib_builder.release.policy import Checker, enforce, refuse_other_tag
from jaxlib_builder.release.product import Product
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.system.files import locked
from jaxlib_builder.workspaces import Workspace
from jaxlib_builder.workspaces.matrix import plan_matrix


@dataclass(frozen=True)
class Released:
    """The result of a release. `built` names the cells that this run built itself."""

    folder: Path
    manifest: Manifest
    built: list[str]


class Release:
    """One run of `release`. Creating it checks every cell's plan, so that a typo fails early."""

    def __init__(
        self, workspace: Workspace, matrix: Matrix, cells: Sequence[Cell], host: Host, emit: Emit
    ) -> None:
        self._state_dir = state_dir_of(workspace.root, host) / "release"
        self._host, self._emit = host, _without_repeated_notices(emit)
        read_tree = cache(SourceTree.read)
        product = Product(workspace, read_tree(workspace.root))
        self.jobs = []
        for cell in cells:
            options = (*product.bazel_options(cell.settings), *cell.settings.bazel_options)
            folder = self._state_dir / cell.name
            settings = replace(cell.settings, bazel_options=options, output_path=folder)
            settings = replace(settings, debug_symbols=product.wants_debug_symbols(settings))
            (plan,) = plan_matrix(workspace, settings, host)
            refuse_unlocked(plan, "a release")
            preflight([plan], settings, host, self._emit)
            roots = filter(None, (workspace.root, plan.xla.path if plan.xla else None))
            trees = tuple(read_tree(root.resolve()) for root in roots)
            inputs = BuildInputs(product, trees, plan, settings, host)
            self.jobs.append(
                CellJob(replace(cell, settings=settings), matrix, product, plan, trees, inputs)
            )
        all_trees = list(dict.fromkeys(tree for job in self.jobs for tree in job.trees))
        enforce(matrix.stamp, all_trees, [job.plan for job in self.jobs], emit)
        for job in self.jobs:
            job.inputs.refuse_before_bazel()

    def refuse_obstacles(self, folder: ReleaseFolder) -> None:
        """Refuses what can be seen before anything is built."""
        if identity := self.jobs[0].identity:
            _refuse_tag_or_folder(identity, folder, self._host)

    def run(self, folder: ReleaseFolder, checker: Checker) -> Released:
        parts, built = [], []
        with locked(self._state_dir / "lock", "another release in this workspace", self._emit):
            for number, job in enumerate(self.jobs, start=1):
                part = job.finished(checker)
                title = f"[{number}/{len(self.jobs)}] {job.cell.name}"
                self._emit(Notice(f"{title}: finished in an earlier run" if part else title))
                if part is None:
                    part = job.run(checker, self._host, self._emit)
                    built.append(job.cell.name)
                _refuse_tag_or_folder(part.manifest.identity, folder, self._host)
                if job.cell.name == job.matrix.names[0]:  # No other cell supplies its files.
                    folder.refuse_obstacles(part.manifest)
                parts.append(part)
            with locked_output_folder(folder.path):
                all_parts = with_earlier_cells(parts, folder.path)
                manifest = _publish(all_parts, folder, checker, self._emit)
            return Released(folder.path, manifest, built)


def merge(places: Sequence[Path], folder: ReleaseFolder, checker: Checker, emit: Emit) -> Released:
    folder.refuse_obstacles()
    with locked_output_folder(folder.path):
        parts = parts_of_one_release(places, folder.path)
        _refuse_tag_or_folder(parts[0].manifest.identity, folder, checker.host)
        return Released(folder.path, _publish(parts, folder, checker, emit), built=[])


def _refuse_tag_or_folder(identity: Identity, folder: ReleaseFolder, host: Host) -> None:
    refuse_other_tag(identity, host.environment)
    folder.refuse_obstacles(Manifest(identity, cells=[], files={}))


def _publish(
    parts: Sequence[Part], folder: ReleaseFolder, checker: Checker, emit: Emit
) -> Manifest:
    joined = join(parts)
    manifest, cells = joined.manifest, list(joined.manifest.cells)
    for cell in joined.mixed:
        emit(Notice(f"{cell.name} gets a wheel from another cell's build, and is checked again."))
        wheels = [joined.paths[name] for name in cell.files if manifest.files[name].is_wheel]
        checker.check(wheels, cell.python)
        cells[cells.index(cell)] = replace(cell, smoke_tested=checker.smokes_files(cell.files))
    manifest = replace(manifest, cells=cells)
    with step("Writing the release folder", emit):
        folder.write(manifest, joined.paths)
    if unlisted := folder.unlisted_files():
        emit(Notice(f"{folder.path} also holds {', '.join(unlisted)}: not in its index.", True))
    return manifest


def _without_repeated_notices(emit: Emit) -> Emit:
    """Wraps `emit` to pass each notice on once, since all cells tend to give the same ones."""
    said: set[Notice] = set()

    def emit_once(event: Event) -> None:
        if isinstance(event, Notice):
            if event in said:
                return
            said.add(event)
        emit(event)

    return emit_once
