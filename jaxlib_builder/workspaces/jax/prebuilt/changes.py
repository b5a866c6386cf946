"""Compares a checkout with its base, to find the changes that a build over that base would lose."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system import git
from jaxlib_builder.targets.accelerator import CUDA, VENDORS
from jaxlib_builder.workspaces.jax.build_files import (
    BUILD_FILES,
    BuildGraph,
    Reach,
    StarlarkFile,
    package_of,
)
from jaxlib_builder.workspaces.jax.checkout import Checkout

# The folders whose BUILD files say what each file goes into.
_GRAPHED = ("jaxlib/", "jax_plugins/")
# What went into everything: the pins of XLA and the rest, the compiler's options, the requirements.
_EVERYWHERE = (
    ".bazelrc",
    "MODULE.bazel",
    "WORKSPACE",
    "build/nvidia-requirements.txt",
    "third_party/",
)
COMPARED = (*_GRAPHED, *_EVERYWHERE)
_OTHER_VENDORS = {vendor.name for vendor in VENDORS if vendor != CUDA}
_SCRIPTS = "jaxlib/tools/"
_PYTHON_RULE = re.compile(r"py\w*_library")
_TEXT = re.compile(r"(\.md|\.pyi?|/\.[^/]+)$")
# A line by which a packing script copies a Python file or a module into its wheel.
_PACKED = re.compile(
    r'^[ \t]*f?"(?:\{\w+\}|__main__/)?(jaxlib/[\w/]+)\.(pyi?|\{pyext\})",[ \t]*\n', re.MULTILINE
)


class Changes:
    """How a checkout differs from a commit, for one wheel.

    `wheels` are the labels that a full build would make. `compiled` are the modules built here.
    """

    def __init__(
        self, checkout: Checkout, revision: str, wheels: Sequence[str], compiled: Collection[str]
    ) -> None:
        self._checkout, self._graph, self._revision = checkout, checkout.graph, revision
        self._wheels, self._compiled = wheels, compiled

    @cached_property
    def lost(self) -> list[str]:
        """The changed files that went into a part which is reused."""
        return [path for path in self.changed if self._is_lost(path)]

    @cached_property
    def edited_python(self) -> list[str]:
        """The changed Python files that the wheel is made from."""
        return [p for p in self.changed if _is_packaged_python(p) and self._reused.has_file(p)]

    @cached_property
    def added_python(self) -> list[str]:
        """The Python files that the checkout's packing script copies, and the base's did not."""
        lines = (line for path in self._changed_scripts for line in self._added_lines(path))
        return sorted(f"{stem}.{suffix}" for stem, suffix in lines if suffix.startswith("py"))

    @cached_property
    def changed(self) -> dict[str, git.Change]:
        found = git.changes_since(self._checkout.root, self._revision, COMPARED)
        if found is None:
            raise RefusedError(
                f"git cannot compare {self._checkout.root} with {self._revision}.",
                "Run `git status` there, and mend what it reports.",
            )
        return {path: how for path, how in found.items() if not _is_for_another_vendor(path)}

    @cached_property
    def _reused(self) -> Reach:
        def follows(label: str) -> bool:
            folder = f"{package_of(label)}/"
            is_ours = folder.startswith(_GRAPHED) and not _is_for_another_vendor(folder)
            return is_ours and label not in self._compiled

        reach = self._graph.reach(self._wheels, follows)
        if reach.beyond.isdisjoint(self._compiled):
            raise RefusedError(
                f"Cannot tell what goes into {self._wheels[0]}: as far as the BUILD files can be "
                f"read, it does not even hold {min(self._compiled)}.",
                "Build without --prebuilt_xla.",
            )
        return reach

    @cached_property
    def _declared(self) -> Reach:
        return all_declared(self._graph)

    @property
    def _changed_scripts(self) -> Iterator[str]:
        scripts = (p for p in self.changed if p.startswith(_SCRIPTS) and p.endswith(".py"))
        return (path for path in scripts if self._reused.has_file(path))

    def _is_lost(self, path: str) -> bool:
        is_new = self.changed[path] == "added"
        if not path.startswith(_GRAPHED):
            return not is_new  # A new file counts only once a changed one names it.
        if PurePosixPath(path).name in BUILD_FILES:
            return self._redefines_a_reused_target(path)
        if path in self._changed_scripts:
            return not self._packs_only_more(path)
        if _is_packaged_python(path):
            return self.changed[path] == "deleted" and self._reused.has_file(path)
        if self._reused.has_file(path):
            return True
        # A file that no target names, such as a .bzl file, may have gone into anything.
        is_in_doubt = self.changed[path] == "edited" or path.endswith(".bzl")
        return is_in_doubt and not (is_new or _TEXT.search(path) or self._declared.has_file(path))

    def _redefines_a_reused_target(self, path: str) -> bool:
        package = str(PurePosixPath(path).parent)
        before = StarlarkFile(self._text_before(path), self._checkout.root / path, package).targets
        now = self._graph.package(package).targets
        gone = (label for label in before.keys() - now.keys() if self._names(label))
        return any(gone) or any(
            label not in before or target.definition != before[label].definition
            for label, target in now.items()
            if label in self._reused.targets and not _PYTHON_RULE.fullmatch(target.kind)
        )

    def _names(self, label: str) -> bool:
        return any(label in target.inputs for target in self._reused.targets.values())

    def _packs_only_more(self, script: str) -> bool:
        """Says whether a script differs only by copying more Python files or compiled modules."""
        before, now = self._text_before(script), self._checkout.text(script)
        modules = {label[2:].replace(":", "/") for label in self._compiled}
        return (
            _PACKED.sub("", before) == _PACKED.sub("", now)
            and set(_PACKED.findall(before)) <= set(_PACKED.findall(now))
            and all(
                (self._checkout.root / f"{stem}.{suffix}").is_file() or stem in modules
                for stem, suffix in self._added_lines(script)
            )
        )

    def _added_lines(self, script: str) -> set[tuple[str, str]]:
        before, now = self._text_before(script), self._checkout.text(script)
        return set(_PACKED.findall(now)) - set(_PACKED.findall(before))

    def _text_before(self, path: str) -> str:
        return git.text_at(self._checkout.root, self._revision, path) or ""


def all_declared(graph: BuildGraph) -> Reach:
    """Returns every target of jaxlib and its plugins, with the files that they name."""
    paths = (p for top in _GRAPHED for name in BUILD_FILES for p in (graph.root / top).rglob(name))
    packages = (graph.package(path.parent.relative_to(graph.root).as_posix()) for path in paths)
    labels = [label for package in packages for label in package.targets]
    return graph.reach(labels, lambda label: f"{package_of(label)}/".startswith(_GRAPHED))


def _is_packaged_python(path: str) -> bool:
    """Says whether a file is jaxlib's own Python, and not a script that packs a wheel."""
    is_python = path.startswith("jaxlib/") and path.endswith((".py", ".pyi"))
    return is_python and not (path.startswith(_SCRIPTS) or path == "jaxlib/setup.py")


def _is_for_another_vendor(path: str) -> bool:
    return path.startswith(_GRAPHED) and bool(_OTHER_VENDORS.intersection(path.split("/")))
