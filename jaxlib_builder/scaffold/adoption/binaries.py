"""Finds the modules and libraries of a project: their sources, and where Python expects them."""

import ast
import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jaxlib_builder.errors import Problem
from jaxlib_builder.project.listing import some_of
from jaxlib_builder.scaffold.adoption.includes import Code
from jaxlib_builder.scaffold.adoption.layout import Layout
from jaxlib_builder.scaffold.adoption.source import SOURCES, Function

_LIBRARY = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*\.so")


@dataclass
class Binary:
    """A Python module or a plain library. `place` is its import path, or its path in the wheel."""

    place: str
    is_module: bool
    sources: list[str]


def find_binaries(code: Code, left_to_do: list[Problem]) -> list[Binary]:
    return _Finder(code, left_to_do).binaries()


class _Finder:
    def __init__(self, code: Code, left_to_do: list[Problem]) -> None:
        self._code, self._layout, self._left_to_do = code, code.layout, left_to_do
        self._python = _PythonCode(code.layout)
        self._own = [
            f for f in code.files if f.endswith(SOURCES) and not self._layout.vendored_root(f)
        ]
        kept = [f for f in self._own if not (self._layout.is_auxiliary(f) or code[f].is_program)]
        included = code.needs_of(kept).headers
        self._compiled = [file for file in kept if file not in included]
        self._parts = [file for file in self._compiled if not code[file].modules]

    def binaries(self) -> list[Binary]:
        binaries = list(self._modules())
        for binary in binaries:
            self._link(binary)
        libraries: dict[str, Binary] = {}
        for file in self._unused(binaries):
            if self._is_loaded(file) and file in self._unused(list(libraries.values())):
                path = self._library_path(file)
                libraries.setdefault(path, Binary(path, False, [])).sources.append(file)
                self._link(libraries[path])
        binaries += libraries.values()
        self._note_left_out(binaries)
        return binaries

    def _note(self, message: str, advice: str) -> None:
        self._left_to_do.append(Problem(message, advice))

    def _unused(self, binaries: list[Binary]) -> list[str]:
        return [file for file in self._parts if not any(file in b.sources for b in binaries)]

    def _modules(self) -> Iterator[Binary]:
        taken: dict[str, str] = {}
        for file in self._compiled:
            for name in self._code[file].modules:
                path = self._import_path(name, file)
                if taken.setdefault(path, file) == file:
                    yield Binary(path, True, [file])
                else:
                    self._note(
                        f"Both {taken[path]} and {file} define {path}. The draft has the first.",
                        "If you need both, give the second a python_extension with another module.",
                    )

    def _import_path(self, name: str, file: str) -> str:
        imported = self._python.import_paths(name)
        place = self._layout.wheel_path(file)
        beside = place and ".".join([*place.split("/")[:-1], name])
        if imported:
            return beside if beside and beside in imported else imported[0]
        path = beside or ".".join(filter(None, [self._main_package(), name]))
        if name.isupper():
            advice = f'If that is a macro, add defines = ["{name}=NAME"] and correct module.'
            self._note(f"{file} names its module {name}.", advice)
        elif self._layout.packages:
            message = f"No Python code shows how {name} is imported. The draft has {path}."
            self._note(message, "Check module in its python_extension.")
        return path

    def _is_loaded(self, file: str) -> bool:
        """Says whether a source has FFI handlers, or functions that Python calls in a `.so`."""
        return bool(self._code[file].handlers or self._paths_with_symbols_of(file))

    def _paths_with_symbols_of(self, file: str) -> list[str]:
        source = self._code[file]
        symbols = source.handlers or [function.name for function in source.functions]
        return self._python.library_paths(symbols) if symbols else []

    def _library_path(self, file: str) -> str:
        stem = posixpath.basename(file).partition(".")[0]
        with_its_symbols = self._paths_with_symbols_of(file)
        paths = with_its_symbols or self._python.library_paths()
        namesakes = [path for path in paths if stem in posixpath.basename(path)]
        if namesakes or len(set(with_its_symbols)) == 1:
            return (namesakes or with_its_symbols)[0]
        folder = posixpath.dirname(self._layout.wheel_path(file) or "") or self._main_package()
        path = posixpath.join(folder, f"lib{stem}.so")
        self._note(
            f"No Python code shows which library {file} goes into. The draft has {path}.",
            "Check path in its ctypes_library.",
        )
        return path

    def _main_package(self) -> str:
        folders = (each for each in self._layout.packages if not each.endswith(".py"))
        return posixpath.basename(next(folders, ""))

    def _link(self, binary: Binary) -> None:
        """Adds the sources that define what it calls, much as a linker would."""
        while found := self._sources_called_by(binary):
            binary.sources += found

    def _sources_called_by(self, binary: Binary) -> list[str]:
        needs = self._code.needs_of(binary.sources)
        headers = (file for file in needs.headers if not self._layout.vendored_root(file))
        files = [self._code[file] for file in (*binary.sources, *headers)]
        declared = {word for file in files for word in file.declared_words}
        used = {word for file in files for word in file.used_words}
        certain = {word for file in files for word in file.used_words & file.certain_words}
        defined = {each for file in binary.sources for each in self._code[file].functions}
        name = binary.place.removeprefix(self._layout.package)
        is_for_gpu = needs.is_for_gpu or bool(re.search("gpu|cuda", name))
        definers: dict[Function, list[str]] = {}
        for file in self._parts:
            # A call behind an #if does not move a CPU module into the plugin.
            called = certain if file.endswith(".cu") and not is_for_gpu else used
            for function in self._code[file].functions - defined:
                if function.owner in declared and function.name in called:
                    definers.setdefault(function, []).append(file)
        found: set[str] = set()
        for rivals in definers.values():
            alike = [file for file in rivals if file.endswith(".cu") == is_for_gpu]
            found.update(alike or rivals)
        return sorted(found)

    def _note_left_out(self, binaries: list[Binary]) -> None:
        if unused := self._unused(binaries):
            self._note(
                f"No module seems to call into {some_of(unused)}, which the draft leaves out.",
                "Add to srcs what a module needs.",
            )
        names = {binary.place.rpartition(".")[2] for binary in binaries}
        skipped = (file for file in self._own if file not in self._compiled)
        if others := [file for file in skipped if set(self._code[file].modules) - names]:
            self._note(
                f"The modules in {some_of(others)} look like tests or examples, and are left out.",
                "Give a python_extension to each that belongs in the wheel.",
            )
        if not binaries:
            self._note(
                "No source has NB_MODULE, PYBIND11_MODULE, PyInit_ or a handler symbol.",
                "Add a python_extension or a ctypes_library to the BUILD file for each binary.",
            )


def syntax_nodes(text: str) -> list[ast.AST]:
    """Returns all nodes of a Python source, or none if this Python cannot parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError):
        return []


class _PythonCode:
    """The modules and stubs in a project's packages, which show where binaries belong."""

    def __init__(self, layout: Layout) -> None:
        places = {layout.wheel_path(f): f for f in layout.files if f.endswith((".py", ".pyi"))}
        self._texts = {place: layout.text_of(file) for place, file in places.items() if place}
        # A compiled module may have a package to itself, such as `splines_lib` beside `splines`.
        self._own_starts = tuple({_module_at(place).partition(".")[0] for place in self._texts})

    def import_paths(self, name: str) -> list[str]:
        """Returns the full names by which a compiled module is imported, most frequent first."""
        written = {_module_at(place) for place in self._texts if place.endswith(".py")}
        paths = Counter(
            path
            for place, text in self._texts.items()
            if name in text or name in place
            for path in _imports(place, text)
            if path == name or (path.endswith(f".{name}") and path.startswith(self._own_starts))
        )
        # In `from package.module import name`, the name is no module.
        plain = {_module_at(p) for p in self._texts if not p.endswith(("__init__.py", ".pyi"))}
        likely = (path for path, _ in paths.most_common() if path not in written)
        return [path for path in likely if path.rpartition(".")[0] not in plain]

    def library_paths(self, symbols: Collection[str] = ()) -> list[str]:
        """Returns the `.so` files named by the modules that use one of `symbols`, or by all."""
        return [
            posixpath.join(posixpath.dirname(place), string)
            for place, text in self._texts.items()
            if ".so" in text and (not symbols or set(symbols) & set(re.findall(r"\w+", text)))
            for string in _strings(syntax_nodes(text))
            if _LIBRARY.fullmatch(string)
        ]


def _module_at(place: str) -> str:
    return posixpath.splitext(place)[0].removesuffix("/__init__").replace("/", ".")


def _strings(nodes: list[ast.AST]) -> Iterator[str]:
    return (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))


def _imports(place: str, text: str) -> Iterator[str]:
    """Yields each name that a file may import, including strings for import_module."""
    nodes, folders = syntax_nodes(text), place.split("/")[:-1]
    if place.endswith(".pyi"):
        yield _module_at(place)
    for string in _strings(nodes):
        if re.fullmatch(r"\w*(\.\w+)+", string):
            yield ".".join(folders) + string if string.startswith(".") else string
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = folders[: len(folders) + 1 - node.level] if node.level else []
            yield (base := ".".join(filter(None, [*above, node.module])))
            yield from (f"{base}.{alias.name}" for alias in node.names)
