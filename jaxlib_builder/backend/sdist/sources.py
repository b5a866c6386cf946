"""Which of a workspace's files go into its sdist."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from jaxlib_builder.bazel.compile_commands import is_clangds
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.listing import (
    all_files,
    is_tools_own,
    matcher,
    some_of,
    tracked_files,
)
from jaxlib_builder.project.manifest import TABLE
from jaxlib_builder.project.mentions import glob_patterns, spelled_out
from jaxlib_builder.project.packages import COMPILED_SOURCES
from jaxlib_builder.store.libraries.lock import LOCK_FILE

# No pattern leaves out what makes the folder a workspace.
_BAZELS = re.compile(r"^(\.bazel(ignore|rc|version)|BUILD(\.bazel)?|WORKSPACE)$")
_HIDDEN = re.compile(r"(^|/)\.(?!bazel(ignore|rc|version)$)")


def sources_of(project: KernelProject, outputs: Collection[Path] = ()) -> dict[str, Path]:
    """Returns the sdist's files, and its links to folders, by their names in the workspace."""
    root, patterns = project.root, project.manifest.sdist
    present = _without_outputs(root, {*project.files, *all_files(root)}, outputs)
    is_excluded, tracked = matcher(patterns.exclude), tracked_files(root)
    wanted = {name for name in present if _BAZELS.search(name) or not is_excluded(name)}
    required = _required(project) & present
    named = set(filter(matcher(patterns.include), wanted)) | _named_by_the_project(project)
    if tracked is None:
        usual = {name for name in project.files if not _HIDDEN.search(name)} | required
    else:
        usual = set(tracked)
    names = (wanted | required) & (usual | named)
    for name in sorted(names):
        _refuse_if_stranded(root, name, names, is_named=name in named)
    if tracked is not None:
        _refuse_untracked((required - names) | _read_by_bazel(project, names, wanted - names))
    return {name: root / name for name in sorted(names)}


def _without_outputs(root: Path, names: Collection[str], outputs: Collection[Path]) -> set[str]:
    skipped = {*outputs, root / "dist", *filter(Path.is_symlink, root.glob("bazel-*"))}
    verdicts = {root: False}

    def is_output(path: Path) -> bool:
        if path not in verdicts:
            # The rc file can hold credentials.
            is_one = path in skipped or path.name == RC_FILE or is_tools_own(path)
            verdicts[path] = is_output(path.parent) or is_one or is_clangds(path, root)
        return verdicts[path]

    return {name for name in names if not is_output(root / name)}


def _required(project: KernelProject) -> set[str]:
    """Returns the files that `sdist.exclude` may not leave out."""
    root = project.root
    sources = (root / name for name in project.packages.files.values())
    return {
        *(os.path.relpath(path.parent.resolve() / path.name, root) for path in sources),
        *filter(_BAZELS.search, project.files),
        *_settings_files(project),
    }


def _settings_files(project: KernelProject) -> set[str]:
    paths = (project.metadata.path, *project.metadata.files)
    return {"pyproject.toml", LOCK_FILE, *(os.path.relpath(path, project.root) for path in paths)}


def _named_by_the_project(project: KernelProject) -> set[str]:
    """Returns what `include` matches, and a readme, licence or lock that git is told to ignore."""
    root, is_included = project.root, matcher(project.manifest.wheel.include)
    included = (
        root / source
        for place, source in project.packages.files.items()
        if is_included(place) or is_included(source)
    )
    ignored = _settings_files(project) - project.files
    return {
        *(os.path.relpath(path.parent.resolve() / path.name, root) for path in included),
        *(name for name in ignored if not (root / name).is_symlink()),
    }


def _read_by_bazel(project: KernelProject, held: set[str], left_out: set[str]) -> set[str]:
    """Returns those of `left_out` that the Bazel files in `held` name, or take by a glob."""
    generated = {file.source for file in project.version_files}
    globbed = filter(matcher(glob_patterns(project.root, held)), left_out)
    # Of the ignored files that a glob finds, only the compiler takes any.
    used = {name for name in globbed if name in project.files or name.endswith(COMPILED_SOURCES)}
    used = {name for name in used if not name.endswith(".pyc")}
    return (used | (spelled_out(project.root, held) & left_out)) - generated


def _refuse_untracked(names: Collection[str]) -> None:
    if names:
        raise RefusedError(
            f"The build needs {some_of(sorted(names))}, which git does not track.",
            f"Run `git add` on what is to be published, or name it in sdist.include in {TABLE}. "
            "Move the rest away.",
        )


def _refuse_if_stranded(root: Path, name: str, held: Collection[str], *, is_named: bool) -> None:
    """A link to a file is stored as that file. A link to a folder stays a link."""
    path = root / name
    if not path.is_symlink():
        if path.is_file():
            return
        raise RefusedError(
            f"The submodule {path} is not checked out, so the sdist would lack its files.",
            "Run `git submodule update --init --recursive`, or add it to sdist.exclude.",
        )
    real = Path(os.path.realpath(path))
    if real.is_file():
        if is_named or os.path.relpath(real, root) in held:
            return
        raise RefusedError(
            f"{path} links to {path.readlink()}, which is not one of the project's own files.",
            f"Replace the link with a copy, or name it in {TABLE}: in sdist.include to publish "
            "that file's contents, or in sdist.exclude.",
        )
    if not (real.is_dir() and real.is_relative_to(root)) or path.readlink().is_absolute():
        raise RefusedError(
            f"{path} links to {path.readlink()}, which an unpacked sdist would not have.",
            "Replace the link with the files, or add it to sdist.exclude.",
        )
