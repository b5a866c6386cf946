"""Writes a kernel workspace's source distribution, whose bytes depend on its files alone."""

import gzip
import io
import itertools
import os
import re
import tarfile
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from packaging.version import Version

from jaxlib_builder.bazel.compile_commands import belongs_to_clangd
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.output.publish import publish
from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.builder_url import installed_from, requirement_on_builder
from jaxlib_builder.project.listing import (
    PKG_INFO,
    all_files,
    is_git_or_python_internal,
    matcher,
    some_of,
    tracked_files,
)
from jaxlib_builder.project.manifest import TABLE
from jaxlib_builder.project.mentions import glob_patterns, imported_rc_files, spelled_out
from jaxlib_builder.project.packages import COMPILED_SOURCES
from jaxlib_builder.store.libraries.lock import LOCK_FILE
from jaxlib_builder.wheels.project import EXTRAS
from jaxlib_builder.wheels.writer import Content
from jaxlib_builder.workspaces.kernels import KernelWorkspace

# Tools that repack an sdist as a zip file fail on anything before 1980, in any time zone.
_TIME = 315_619_200
# No pattern leaves out what makes the folder a workspace.
_ESSENTIAL = re.compile(r"^(\.bazel(ignore|rc|version)|BUILD(\.bazel)?|WORKSPACE)$")
_HIDDEN = re.compile(r"(^|/)\.(?!bazel(ignore|rc|version)$)")
_TOP = "pyproject.toml"
_BACKEND = "jaxlib_builder.backend"
_FROM_AN_INDEX = re.compile(r"\s*jaxlib[-_.]+builder\s*(\[.*\])?\s*($|[<>=!~(;])", re.IGNORECASE)


def write_sdist(
    workspace: KernelWorkspace, version: Version, folder: Path, without: Collection[Path] = ()
) -> Path:
    """Writes an sdist into `folder`. Every wheel that is built from it gets `version`."""
    project = workspace.project
    stem = f"{project.metadata.package}-{version}"
    path = folder / f"{stem}.tar.gz"
    members: dict[str, Content] = {
        **sources_of(project, [each.resolve() for each in (folder, path, *without)]),
        **{file.source: file.content(version) for file in project.version_files},
        **_rewritten_pyprojects(project, version),
        PKG_INFO: _pkg_info(project, version),
    }
    with tempfile.TemporaryDirectory() as scratch:
        _write_archive(draft := Path(scratch, path.name), stem, members)
        publish([draft], folder)
    return path


def _pkg_info(project: KernelProject, version: Version) -> bytes:
    # PEP 639 names them from the top of the sdist, wherever the project's own folder is.
    licenses = [os.path.relpath(file, project.root) for file in project.metadata.licenses.values()]
    message = project.metadata.with_version(version).core_metadata(licenses)
    # A wheel adds the licences of what is linked into it, and extras for its plugins.
    for field in ("License-File", "Provides-Extra", "Requires-Dist"):
        message["Dynamic"] = field
    return bytes(message)


def _write_archive(path: Path, stem: str, members: Mapping[str, Content]) -> None:
    with (
        gzip.GzipFile(path, "wb", mtime=_TIME) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for name, content in sorted(members.items()):
            _add(archive, tarfile.TarInfo(f"{stem}/{name}"), content)


def _add(archive: tarfile.TarFile, entry: tarfile.TarInfo, content: Content) -> None:
    entry.mtime = _TIME
    if isinstance(content, bytes):
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    elif content.is_dir():
        entry.type = tarfile.SYMTYPE
        entry.linkname = str(content.readlink())
        archive.addfile(entry)
    else:
        status = content.stat()
        entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
        with content.open("rb") as file:
            archive.addfile(entry, file)


def sources_of(project: KernelProject, outputs: Collection[Path] = ()) -> dict[str, Path]:
    """Returns the sdist's files, and its links to folders, by their names in the workspace."""
    root, patterns = project.root, project.manifest.sdist
    present = _without_outputs(root, {*project.files, *all_files(root)}, outputs)
    is_excluded, tracked = matcher(patterns.exclude), tracked_files(root)
    wanted = {name for name in present if _ESSENTIAL.search(name) or not is_excluded(name)}
    required = _required(project) & present
    named = set(filter(matcher(patterns.include), wanted)) | _named_by_the_project(project)
    if tracked is None:
        usual = {name for name in project.files if not _HIDDEN.search(name)} | required
    else:
        usual = set(tracked)
    names = (wanted | required) & (usual | named)
    for name in sorted(names):
        _refuse_if_incomplete(root, name, names, is_named=name in named)
    if tracked is not None:
        _refuse_untracked((required - names) | _read_by_bazel(project, names, wanted - names))
    return {name: root / name for name in sorted(names)}


def _without_outputs(root: Path, names: Collection[str], outputs: Collection[Path]) -> set[str]:
    skipped = {*outputs, root / "dist", *filter(Path.is_symlink, root.glob("bazel-*"))}
    verdicts = {root: False}

    def is_output(path: Path) -> bool:
        unjudged = itertools.takewhile(
            lambda each: each not in verdicts, itertools.chain([path], path.parents)
        )
        for each in reversed(list(unjudged)):
            # The rc file can hold credentials.
            is_one = each in skipped or each.name == RC_FILE or is_git_or_python_internal(each)
            verdicts[each] = verdicts[each.parent] or is_one or belongs_to_clangd(each, root)
        return verdicts[path]

    return {name for name in names if not is_output(root / name)}


def _required(project: KernelProject) -> set[str]:
    """Returns the files that `sdist.exclude` may not leave out."""
    root = project.root
    return {
        *(_real_name(root, source) for source in project.packages.files.values()),
        *filter(_ESSENTIAL.search, project.files),
        *_settings_files(project),
        *imported_rc_files(root),
    }


def _real_name(root: Path, name: str) -> str:
    """Returns a file's name with the links among its folders resolved."""
    return os.path.relpath((root / name).parent.resolve() / Path(name).name, root)


def _settings_files(project: KernelProject) -> set[str]:
    paths = (project.metadata.path, *project.metadata.files)
    return {"pyproject.toml", LOCK_FILE, *(os.path.relpath(path, project.root) for path in paths)}


def _named_by_the_project(project: KernelProject) -> set[str]:
    """Returns what `include` matches, and a readme, licence or lock that git is told to ignore."""
    root, is_included = project.root, matcher(project.manifest.wheel.include)
    files = project.packages.files.items()
    included = (source for place, source in files if is_included(place) or is_included(source))
    ignored = _settings_files(project) - project.files
    return {
        *(_real_name(root, source) for source in included),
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


def _refuse_if_incomplete(root: Path, name: str, held: Collection[str], *, is_named: bool) -> None:
    """Refuses a missing submodule, and a link to something that the sdist would not hold."""
    path = root / name
    if not path.is_symlink():
        if path.is_file():
            return
        raise RefusedError(
            f"The submodule {path} is not checked out, so the sdist would lack its files.",
            "Run `git submodule update --init --recursive`, or add it to sdist.exclude.",
        )
    # A link to a file is stored as that file. A link to a folder stays a link.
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


def _rewritten_pyprojects(project: KernelProject, version: Version) -> dict[str, bytes]:
    """Returns the sdist's pyproject.toml files by name, with the version and this backend set."""
    name = os.path.relpath(project.metadata.path, project.root)
    if name.startswith("../"):
        raise RefusedError(
            f"{project.metadata.path} is outside the workspace, so an sdist cannot hold it.",
            f"Move it into {project.root}.",
        )
    documents = {each: _read_toml(project.root / each) for each in (_TOP, name)}
    top = documents[_TOP]
    _fix_project_table(documents[name]["project"], version, project.offers_plugins)
    if top.get("build-system", {}).get("build-backend") != _BACKEND:
        top["build-system"] = _build_system(project.root, top)
    requires = top["build-system"].get("requires", [])
    for number, requirement in enumerate(requires):
        if _FROM_AN_INDEX.match(str(requirement)):  # Anyone could upload a package of that name.
            requires[number] = requirement_on_builder(installed_from())
    if name != _TOP:
        # It describes another project, which installers would take this one for.
        top.pop("project", None)
    return {each: document.as_string().encode() for each, document in documents.items()}


def _fix_project_table(table: Any, version: Version, offers_plugins: bool) -> None:
    """Makes [project] agree with the wheel, since installers trust every field not dynamic."""
    if "version" not in table or Version(table["version"]) != version:
        table["version"] = str(version)
    if "version" in table.get("dynamic", ()):
        table["dynamic"].remove("version")
    if offers_plugins and EXTRAS not in table.get("dynamic", ()):
        table["dynamic"] = [*table.get("dynamic", ()), EXTRAS]


def _read_toml(path: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(path.read_bytes().decode("utf-8-sig"))


def _build_system(root: Path, top: tomlkit.TOMLDocument) -> dict[str, object]:
    if (root / "jaxlib_builder" / "backend").is_dir():  # A clone of this tool builds itself.
        requires = top["project"]["dependencies"].unwrap()
        return {"requires": requires, "build-backend": _BACKEND, "backend-path": ["."]}
    return {"requires": [requirement_on_builder(installed_from())], "build-backend": _BACKEND}
