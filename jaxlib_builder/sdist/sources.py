"""Which of a workspace's files are its sources: those that git would not ignore."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from jaxlib_builder import process
from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError

# The rc file can hold credentials.
_NEVER_SOURCES = (".git", "__pycache__", RC_FILE)


def sources_of(root: Path, outputs: Collection[Path] = ()) -> dict[str, Path]:
    """Files, and links to folders, by their names in `root`."""
    skipped = {*outputs, root / "dist", *filter(Path.is_symlink, root.glob("bazel-*"))}
    sources = {}
    for path in _unignored(root):
        way = [step for step in (path, *path.parents) if root in step.parents]
        if not any(step in skipped or _is_never_source(step) for step in way):
            _refuse_if_stranded(path, root)
            sources[path.relative_to(root).as_posix()] = path
    return sources


def _is_never_source(path: Path) -> bool:
    return path.name in _NEVER_SOURCES or (path / "pyvenv.cfg").is_file()


def _refuse_if_stranded(path: Path, root: Path) -> None:
    """A link to a file is stored as that file. A link to a folder stays a link."""
    if path.is_file():
        return
    is_within = path.is_dir() and path.resolve().is_relative_to(root)
    if not is_within or path.readlink().is_absolute():
        raise RefusedError(
            f"{path} links to {path.readlink()}, which an unpacked sdist would not have.",
            "Replace the link with the files, or list it in .gitignore.",
        )


def _unignored(folder: Path) -> Iterator[Path]:
    listing = process.ask(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=folder)
    if not listing:  # No git, no repository, or an outer repository that ignores this folder.
        yield from _walk(folder, {})
        return
    for name in listing.split("\0")[:-1]:
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from _unignored(path)


def _walk(folder: Path, ignores: Mapping[Path, GitIgnoreSpec]) -> Iterator[Path]:
    if (file := folder / ".gitignore").is_file():
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        ignores = {folder: GitIgnoreSpec.from_lines(lines), **ignores}
    for path in folder.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        verdicts = (
            spec.check_file(f"{path.relative_to(top)}{'/' * is_folder}").include
            for top, spec in ignores.items()
        )
        # The nearest file with a matching pattern decides.
        if next((ignored for ignored in verdicts if ignored is not None), False):
            continue
        if is_folder and not _is_never_source(path):
            yield from _walk(path, ignores)
        elif path.is_symlink() or path.is_file():
            yield path
