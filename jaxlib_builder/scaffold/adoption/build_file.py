"""Drafts the BUILD file that builds a project's sources into wheels."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from jaxlib_builder.errors import Problem
from jaxlib_builder.scaffold.adoption import starlark, vendored
from jaxlib_builder.scaffold.adoption.binaries import Binary, find_binaries
from jaxlib_builder.scaffold.adoption.gaps import gaps_in, untranslated_parts
from jaxlib_builder.scaffold.adoption.includes import Code, Needs
from jaxlib_builder.scaffold.adoption.layout import Layout, outermost
from jaxlib_builder.scaffold.adoption.starlark import Files, Value

_RULES = "@jaxlib_builder//toolchains:defs.bzl"
_STANDARD = re.compile(r"""(?:cxx_std_?=?|CXX_STANDARD\s+"?|std=(?:c|gnu)\+\+)(2\d)\b""")
_FEWEST_FOR_A_PATTERN = 3
# Eigen 5 refuses some code that was written for 3.
_RANGES = {"eigen": ">=3.4,<4"}


@dataclass(frozen=True)
class BuildFile:
    """A drafted BUILD file. `libraries` has a version range for each conda package it names."""

    text: str
    libraries: dict[str, str]
    has_device_code: bool
    uses_ffi: bool


def draft_build_file(layout: Layout, left_to_do: list[Problem]) -> BuildFile:
    code = Code(layout)
    binaries = find_binaries(code, left_to_do)
    own = {file for binary in binaries for file in binary.sources}
    others = _vendored_sources(code, own)
    sources = own.union(*others.values())
    needs = code.needs_of(sources)
    left_to_do += gaps_in(code, sources, needs)

    if binaries and all(code.needs_of(binary.sources).is_for_gpu for binary in binaries):
        message = "Every binary uses CUDA, so the CPU wheel will have only the Python code."
        left_to_do.append(Problem(message, "Check that it imports without the plugin's wheel."))

    targets = _Targets(code, needs, others)
    for folder, files in others.items():
        left_to_do.append(targets.add_vendored(folder, files))
    targets.add_headers()
    targets.add_binaries(binaries)
    left_to_do += untranslated_parts(layout)
    return BuildFile(
        text=targets.text(),
        libraries={package: _RANGES.get(package, "*") for package in sorted(needs.packages)},
        has_device_code=needs.is_for_gpu,
        uses_ffi="xla_ffi" in needs.supplied,
    )


def _vendored_sources(code: Code, own: set[str]) -> dict[str, list[str]]:
    """Returns the sources to compile in each vendored folder that is included, even indirectly."""
    found: dict[str, list[str]] = {}
    while True:
        users = own.union(*found.values())
        folders = filter(None, map(code.layout.vendored_root, code.needs_of(users).headers))
        if not (new := sorted(set(folders) - found.keys())):
            return found
        found |= {folder: vendored.compiled_sources(code, folder, users) for folder in new}


class _Targets:
    """Collects the BUILD file's calls. `needs` are those of all that is compiled."""

    def __init__(self, code: Code, needs: Needs, vendored_folders: Collection[str]) -> None:
        self._code, self._layout, self._needs = code, code.layout, needs
        # The old build may ask for a later C++ standard than our default.
        years = _STANDARD.findall("\0".join(code.layout.build_scripts().values()))
        self._standard = [f"-std=c++{max(years)}"] if years else []
        self._calls: list[tuple[str, dict[str, Value]]] = []
        # A target may not have a file's name.
        self._taken = {"wheel", *(file for file in code.files if "/" not in file)}
        # The library with each folder's headers. The project's own are under None.
        self._libraries: dict[str | None, str] = {None: self._new_name("headers")}
        for folder in vendored_folders:
            self._libraries[folder] = self._new_name(posixpath.basename(folder))

    def text(self) -> str:
        rules = {rule for rule, _ in self._calls} - {"cc_library"}
        calls = (starlark.call(rule, attributes) for rule, attributes in self._calls)
        return "\n".join([starlark.load(_RULES, rules), *calls])

    def add_vendored(self, folder: str, sources: list[str]) -> Problem:
        """Adds a vendored folder's library. Returns a note, since its licence is only a guess."""
        name, headers = self._libraries[folder], self._headers_in(folder)
        # Whole folders, since a library may choose its headers with macros.
        patterns = tuple(f"{each}/**" for each in outermost(map(posixpath.dirname, headers)))
        attributes: dict[str, Value] = {
            **self._compile_attributes(sources, within=folder),
            "name": name,
            "hdrs": Files(patterns=patterns),
            "includes": self._include_folders(headers),
        }
        if not (licenses := self._layout.licenses_in(folder)):
            self._calls.append(("cc_library", attributes))
            return Problem(
                f"{folder} has no licence file, so the wheels will not credit it.",
                f"Add its licence, and make :{name} a vendored_library.",
            )
        version = vendored.version_of(self._code, folder, headers) or "unknown"
        spdx = vendored.license_of(self._code, folder, [*headers, *sources]) or "NOASSERTION"
        credit: dict[str, Value] = {"version": version, "license": spdx}
        credit["license_files"] = self._names_or_globs(licenses)
        self._calls.append(("vendored_library", attributes | credit))
        return Problem(
            f"{folder} is taken for another project's code: version {version}, under {spdx}.",
            f"Check both in :{name}, since the wheels will state them.",
        )

    def add_headers(self) -> None:
        if headers := self._headers_in(None):
            attributes: dict[str, Value] = {
                "name": self._libraries[None],
                "hdrs": self._names_or_globs(headers),
                "includes": self._include_folders(headers),
            }
            self._calls.append(("cc_library", attributes))

    def add_binaries(self, binaries: list[Binary]) -> None:
        """Adds the binaries, a library for each set of sources that they share, and the wheels."""
        users: dict[str, tuple[int, ...]] = defaultdict(tuple)
        for number, binary in enumerate(binaries):
            for file in binary.sources:
                users[file] += (number,)
        shared = {
            group: self._add_shared([file for file in users if users[file] == group])
            for group in sorted({group for group in users.values() if len(group) > 1})
        }
        labels = [
            self._add_binary(
                binary,
                sources=[file for file in binary.sources if len(users[file]) == 1],
                libraries=[label for group, label in shared.items() if number in group],
            )
            for number, binary in enumerate(binaries)
        ]
        wheels: dict[str, Value] = {"name": "wheel", "project": "pyproject.toml"}
        self._calls.append(("kernel_wheels", wheels | {"extensions": labels}))

    def _add_shared(self, sources: list[str]) -> str:
        name = self._new_name("common")
        rule = "gpu_library" if self._code.needs_of(sources).has_device_code else "cc_library"
        self._calls.append((rule, self._compile_attributes(sources) | {"name": name}))
        return f":{name}"

    def _add_binary(self, binary: Binary, sources: list[str], libraries: list[str]) -> str:
        if binary.is_module:
            rule, key, word = "python_extension", "module", binary.place.rpartition(".")[2]
        else:
            rule, key, word = "ctypes_library", "path", posixpath.basename(binary.place)[:-3]
        name = self._new_name(word)
        attributes = self._compile_attributes(sources, libraries, has_python=binary.is_module)
        self._calls.append((rule, attributes | {"name": name, key: binary.place}))
        return f":{name}"

    def _compile_attributes(
        self,
        sources: list[str],
        libraries: Collection[str] = (),
        *,
        within: str = "",
        has_python: bool = False,
    ) -> dict[str, Value]:
        """Returns srcs, copts and deps for `sources`, which may be `within` a vendored folder."""
        needs = self._code.needs_of(sources)
        supplied = needs.supplied | ({"gpu_runtime"} if needs.is_for_gpu else set())
        # The rules add these themselves.
        supplied -= {"gpu_runtime"} if needs.has_device_code else set()
        supplied -= {"python"} if has_python else set()
        folders = set(map(self._layout.vendored_root, needs.headers)) - {within}
        deps = [
            *libraries,
            *(f":{self._libraries[folder]}" for folder in folders),
            *(f"@jaxlib_builder//libs:{name}" for name in supplied),
            *(f"@libraries//:{name}" for name in needs.packages),
        ]
        # Bazel refuses the top folder in `includes`.
        top = ["-I."] if any("." in each for each in needs.headers.values()) else []
        standard = [] if all(file.endswith(".c") for file in sources) else self._standard
        return {"srcs": self._names_or_globs(sources), "copts": top + standard, "deps": deps}

    def _headers_in(self, vendored_folder: str | None) -> list[str]:
        return [f for f in self._needs.headers if self._layout.vendored_root(f) == vendored_folder]

    def _include_folders(self, headers: list[str]) -> list[str]:
        folders = {folder for header in headers for folder in self._needs.headers[header]}
        return [folder.replace("$", "$$") for folder in folders - {"."}]

    def _names_or_globs(self, files: Collection[str]) -> Files:
        """Lists the files, using a glob wherever one matches several of them and nothing else."""
        kinds: dict[str, set[str]] = defaultdict(set)
        for file in self._code.files:
            kinds[_pattern_of(file)].add(file)
        patterns = {
            pattern
            for pattern in map(_pattern_of, files)
            if len(kinds[pattern]) >= _FEWEST_FOR_A_PATTERN and kinds[pattern].issubset(files)
        }
        names = (file for file in files if _pattern_of(file) not in patterns)
        return Files(tuple(names), tuple(patterns))

    def _new_name(self, word: str) -> str:
        name = stem = re.sub(r"[^\w-]", "_", word, flags=re.ASCII).strip("_") or "library"
        number = 1
        while name in self._taken:
            name = f"{stem}_{(number := number + 1)}"
        self._taken.add(name)
        return name


def _pattern_of(file: str) -> str:
    """Returns the glob for the files in this file's folder that have its suffix."""
    suffix = posixpath.splitext(file)[1]
    return posixpath.join(posixpath.dirname(file), f"*{suffix}") if suffix else file
