"""Reads BUILD files without running them: their targets, and what each may depend on.

Every branch of a `select()` counts, and a computed name becomes a pattern such as `cuda*`.
"""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from jaxlib_builder.errors import RefusedError

BUILD_FILES = ("BUILD.bazel", "BUILD")

_PLACEHOLDER = re.compile(r"%[sd]|\{\w*\}")
# Attributes that name nothing which is compiled or packed.
_NO_INPUTS = re.compile(r"name|module_name|visibility|tags|pytype\w*|\w*stub\w*")


@dataclass(frozen=True)
class Load:
    """A symbol that a file loads: the label of its .bzl file, and its name there."""

    label: str
    symbol: str


class StarlarkFile:
    """A BUILD or .bzl file of a package. Any other Python file can be read too."""

    def __init__(self, text: str, path: Path, package: str = "") -> None:
        self.package = package
        try:
            # Starlark's syntax is a subset of Python's.
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(text)
        except (SyntaxError, ValueError) as error:
            raise RefusedError(
                f"Cannot read {path}: {error}.", "Mend it, or restore it from version control."
            ) from error

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(self._tree) if isinstance(node, ast.Call)]

    @cached_property
    def loads(self) -> dict[str, Load]:
        """What it loads, by the name that it uses for each."""
        loads = {}
        for call in (each for each in self.calls_to("load") if each.args):
            label, *symbols = map(_pattern, call.args)
            renamed = {each.arg or "": _pattern(each.value) for each in call.keywords}
            for name, symbol in ({each: each for each in symbols} | renamed).items():
                loads[name] = Load(absolute_label(label, self.package), symbol)
        return loads

    @cached_property
    def targets(self) -> dict[str, "Target"]:
        names = ((keyword(call, "name"), call) for call in self.calls)
        labels = ((f"//{self.package}:{_pattern(name)}", call) for name, call in names if name)
        return {label: Target(label, call, self) for label, call in labels}

    def calls_to(self, name: str) -> list[ast.Call]:
        return [call for call in self.calls if getattr(call.func, "id", None) == name]

    @cached_property
    def _variables(self) -> dict[str, list[ast.AST]]:
        """The values that each variable gets, at the top level or in a comprehension."""
        values: dict[str, list[ast.AST]] = {}
        for node in ast.walk(self._tree):
            match node:
                case (
                    ast.Assign([names, *_], value)
                    | ast.AugAssign(names, _, value)
                    | ast.comprehension(names, value)
                    | ast.Expr(ast.Call(ast.Attribute(names)) as value)  # As in SOURCES.append().
                ):
                    for name in _names_in([names]):
                        values.setdefault(name, []).append(value)
        return values

    def with_variables(self, nodes: Iterable[ast.AST]) -> list[ast.AST]:
        """Returns some expressions, with the values of the variables that they use."""
        found = list(nodes)
        for node in found:
            values = (each for name in _names_in([node]) for each in self._variables.get(name, ()))
            found += [value for value in dict.fromkeys(values) if value not in found]
        return found


@dataclass(frozen=True)
class Target:
    """A call in a BUILD file that has a `name`."""

    label: str
    call: ast.Call
    file: StarlarkFile

    @property
    def kind(self) -> str:
        return ast.unparse(self.call.func)

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The labels that its attributes may hold. Plain text is among them, and names no file."""
        return self._labels_in(self._expressions)

    @cached_property
    def outputs(self) -> frozenset[str]:
        return self._labels_in(each for each in self.call.keywords if "out" in (each.arg or ""))

    @property
    def loaded(self) -> set[Load]:
        loads = self.file.loads
        return {loads[name] for name in _names_in(self._expressions) if name in loads}

    @property
    def definition(self) -> tuple[list[str], set[Load]]:
        """A value that is equal for two versions of a target if Bazel would build the same."""
        defaults = (each for call in self.file.calls_to("package") for each in call.keywords)
        features = [each for each in defaults if each.arg == "features"]
        return list(map(ast.dump, [*self._expressions, *features])), self.loaded

    @cached_property
    def _expressions(self) -> list[ast.AST]:
        given = (each for each in self.call.keywords if not _NO_INPUTS.fullmatch(each.arg or ""))
        return self.file.with_variables([self.call.func, *self.call.args, *given])

    def _labels_in(self, nodes: Iterable[ast.AST]) -> frozenset[str]:
        texts = (text for node in nodes for text in _texts_in(node))
        return frozenset(absolute_label(text, self.file.package) for text in texts)


@dataclass(frozen=True)
class Reach:
    """All that some targets are made from. `files` are paths or patterns from the root."""

    targets: Mapping[str, Target]
    files: frozenset[str]
    packages: frozenset[str]
    # The labels at which the search stopped.
    beyond: frozenset[str]

    def has_file(self, path: str) -> bool:
        patterns = (each.replace("**/", "*") for each in self.files if "*" in each)
        return path in self.files or any(fnmatchcase(path, each) for each in patterns)


class BuildGraph:
    """The BUILD files of a workspace, each read when it is first needed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, StarlarkFile] = {}
        self._packages: dict[str, StarlarkFile] = {}

    def build_file(self, package: str) -> Path:
        paths = [self.root / package / name for name in BUILD_FILES]
        return next(filter(Path.is_file, paths), paths[0])

    def package(self, name: str) -> StarlarkFile:
        if name not in self._packages:
            path = self.build_file(name).relative_to(self.root)
            self._packages[name] = self.read(path.as_posix(), name)
        return self._packages[name]

    def read(self, name: str, package: str = "") -> StarlarkFile:
        """Returns a file by its path from the root. One that is missing reads as empty."""
        if name not in self._files:
            path = self.root / name
            text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
            self._files[name] = StarlarkFile(text, path, package)
        return self._files[name]

    def reach(self, labels: Iterable[str], follows: Callable[[str], bool]) -> Reach:
        """Returns what `labels` are made from, through each label of ours that `follows` admits."""
        targets: dict[str, Target] = {}
        seen, beyond = set[str](), set[str]()
        waiting = set(labels)
        while waiting:
            seen.add(label := waiting.pop())
            if label.startswith("@") or not follows(label):
                beyond.add(label)
                continue
            for target in self._makers_of(label):
                targets[target.label] = target
                waiting |= target.inputs - seen
        files, packages = (frozenset(map(part, seen - beyond)) for part in (path_of, package_of))
        return Reach(targets, files, packages, frozenset(beyond))

    def _makers_of(self, label: str) -> list[Target]:
        """Returns the target with that label, or else each whose macro or rule may make it."""
        targets = self.package(package_of(label)).targets
        if label in targets:
            return [targets[label]]
        if os.path.isfile(self.root / path_of(label)):  # noqa: PTH113 (Long text.)
            return []
        return [
            target
            for name, target in targets.items()
            if label in target.outputs
            or label.startswith(f"{name}_")
            or ("*" in label and fnmatchcase(name, label))
            or ("*" in name and fnmatchcase(label, name))
        ]


def absolute_label(text: str, package: str) -> str:
    """Returns a label as `//package:name` or `@repository//package:name`."""
    if not text.startswith(("@", "//")):
        return f"//{package}:{text.removeprefix(':')}"
    text = re.sub("^@+//", "//", text)  # The main repository's own name is empty.
    repository, slashes, rest = text.partition("//")
    if not slashes:
        return f"{repository}//:{repository[1:]}"
    return text if ":" in rest else f"{text}:{rest.rpartition('/')[2]}"


def package_of(label: str) -> str:
    return label.partition("//")[2].partition(":")[0].lstrip("/")


def path_of(label: str) -> str:
    """Returns the path that a file's label stands for, from the root of its repository."""
    return f"{package_of(label)}/{label.partition(':')[2]}".lstrip("/")


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def _names_in(nodes: Iterable[ast.AST]) -> list[str]:
    return [each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)]


def _texts_in(node: ast.AST) -> Iterator[str]:
    """Yields each piece of text in an expression, other than the conditions of a `select()`."""
    match node:
        case ast.Call(ast.Name("select"), [ast.Dict(_, values), *_]):
            yield from (text for value in values for text in _texts_in(value))
        case ast.Constant(str(text)):
            yield text
        case _ if (text := _pattern(node)).strip("*"):
            yield text
        case _:
            yield from (text for child in ast.iter_child_nodes(node) for text in _texts_in(child))


def _pattern(text: ast.AST) -> str:
    match text:
        case ast.Constant(str(literal)):
            return literal
        case ast.BinOp(left, ast.Add(), right):
            return _pattern(left) + _pattern(right)
        case ast.BinOp(template, ast.Mod()) | ast.Call(ast.Attribute(template, "format")):
            return _PLACEHOLDER.sub("*", _pattern(template))
    return "*"
