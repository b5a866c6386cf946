"""Reads a C, C++ or CUDA file with patterns alone, which is enough for a draft."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu")

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_COMMENT = re.compile(rf"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|({_STRING})""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)((?:\\\n|.)*)", re.MULTILINE)
_MODULE = re.compile(
    r"\b(?:NB|PYBIND11)_MODULE\s*\(\s*(\w+)|\bPyInit_(\w+)\s*\([\w\s]*\)\s*\{", re.ASCII
)
_HANDLER = re.compile(r"\bXLA_FFI_DEFINE_HANDLER_SYMBOL\s*\(\s*(\w+)")
_OPENS_A_SCOPE = re.compile(r'\b(namespace[\s\w:]*|extern\s*""\s*)$')
# Macros and attributes may come before a function's name.
_FUNCTION = re.compile(
    r"(?:(\w+)(?:<[^<>]*>)?::~?)?\b(?![A-Z\d_]+\b|__|decltype)(\w+)(?:<[^<>]*>)?\s*\("
)


@dataclass(frozen=True)
class Include:
    """An #include line. `is_certain` is false for one that is behind an #if."""

    name: str
    is_quoted: bool
    is_certain: bool


@dataclass(frozen=True)
class Function:
    """A function. Other files declare it by `owner`: its class's name, or else its own."""

    owner: str
    name: str


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self._code = _COMMENT.sub(lambda found: found[2] or " ", text)

    @cached_property
    def includes(self) -> list[Include]:
        found = []
        for line, is_certain in self._lines:
            if named := re.match(r'\s*#\s*include\s*(?:"(.+?)"|<(.+?)>)', line):
                found.append(Include(named[1] or named[2], bool(named[1]), is_certain))
        return found

    @cached_property
    def modules(self) -> list[str]:
        """Returns the names of the Python modules that the file defines."""
        macros = dict(re.findall(r"#\s*define\s+(\w+)[ \t]+(\w+)\s*\n", self._code))
        names = (
            binding or plain for binding, plain in _MODULE.findall(_DIRECTIVE.sub("", self._bare))
        )
        return list(dict.fromkeys(macros.get(name, name) for name in names))

    @cached_property
    def handlers(self) -> list[str]:
        return _HANDLER.findall(self._bare)

    @property
    def is_program(self) -> bool:
        return bool(re.search(r"\bint\s+main\s*\(", self._bare)) and "main" in self.certain_words

    @property
    def has_kernels(self) -> bool:
        return "__global__" in self.certain_words

    @property
    def uses_openmp(self) -> bool:
        return bool(re.search(r"#\s*pragma\s+omp\s+(?!simd|declare)", self._code))

    @cached_property
    def functions(self) -> frozenset[Function]:
        """Returns the functions that the file defines for other files."""
        found = {Function(name, name) for name in self.handlers}
        for head, body, is_private in self._parts:
            named = _FUNCTION.search(head) if body else None
            if named and not (is_private or re.search(r"\b(static|inline)\b", head)):
                found.add(Function(named[1] or named[2], named[2]))
        return frozenset(found)

    @cached_property
    def declared_words(self) -> frozenset[str]:
        """Returns the words outside the bodies of functions and classes."""
        return _words(" ".join(head for head, _, _ in self._parts))

    @cached_property
    def used_words(self) -> frozenset[str]:
        """Returns the words that may be calls. In a header, only bodies and macros count."""
        if self.path.endswith(SOURCES):
            return _words(self._bare)
        macros = (rest for word, rest in _DIRECTIVE.findall(self._bare) if word == "define")
        return _words(" ".join([*macros, *(body for _, body, _ in self._parts)]))

    @cached_property
    def certain_words(self) -> frozenset[str]:
        """Returns the words that are behind no #if."""
        certain = "\n".join(line for line, is_certain in self._lines if is_certain)
        return _words(re.sub(_STRING, "", certain))

    @cached_property
    def _bare(self) -> str:
        """Returns the code with its strings emptied."""
        return re.sub(_STRING, '""', self._code)

    @cached_property
    def _lines(self) -> list[tuple[str, bool]]:
        """Returns each line, and whether it is behind no #if other than the header's guard."""
        guard = re.match(r"\s*(?:#\s*pragma.*\s*)*#\s*if\s*(?:ndef|!\s*defined)", self._code)
        depth, guards, lines = 0, int(bool(guard)), []
        for line in self._code.splitlines():
            if directive := re.match(r"\s*#\s*(if|endif)", line):
                depth += 1 if directive[1] == "if" else -1
                guards = min(guards, depth)
            lines.append((line, depth <= guards))
        return lines

    @cached_property
    def _parts(self) -> list[tuple[str, str, bool]]:
        return list(_top_level_parts(_DIRECTIVE.sub("", self._bare)))


def _words(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code))


def _top_level_parts(code: str) -> Iterator[tuple[str, str, bool]]:
    """Yields each declaration's head, its body if any, and whether its namespace is unnamed."""
    unnamed: list[bool] = []
    start = opening = depth = 0
    for mark in re.finditer(r"[{};]", code):
        head = code[start : mark.start()] if not depth else ""
        if mark[0] != ";" and head.count("(") > head.count(")"):
            continue  # These braces are in an argument.
        if depth or (mark[0] == "{" and not _OPENS_A_SCOPE.search(head)):
            opening = opening if depth else mark.start()
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if depth:
                continue
            yield code[start:opening], code[opening : mark.end()], any(unnamed)
        else:
            yield head, "", any(unnamed)
            if mark[0] == "{":
                unnamed.append(head.split()[-1] == "namespace")
            elif mark[0] == "}":
                del unnamed[-1:]
        start = mark.end()
