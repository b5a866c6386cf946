"""Reads conda packages that are unpacked in one folder: what each holds, and how to include it."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.store.store import PACKAGE_RECORDS


@dataclass(frozen=True)
class Package:
    """An unpacked conda package. `files` are relative to `prefix`."""

    prefix: Path
    name: str
    version: str
    license: str
    depends: tuple[str, ...]
    files: tuple[str, ...]

    @classmethod
    def read(cls, prefix: Path, record: Path) -> Self:
        index = json.loads((record / "index.json").read_bytes())
        paths = json.loads((record / "paths.json").read_bytes())["paths"]
        return cls(
            prefix,
            index["name"],
            index["version"],
            index.get("license") or "",
            tuple(dict.fromkeys(each.split()[0] for each in index.get("depends", ()))),
            tuple(sorted(each["_path"] for each in paths if (prefix / each["_path"]).is_file())),
        )

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.fullmatch(pattern, name)]

    @property
    def headers(self) -> list[str]:
        return self.matching(r"(lib/[^/]+/)?include/[\w./+@-]+")

    @property
    def license_files(self) -> list[str]:
        texts = sorted(filter(Path.is_file, (self.prefix / "licenses" / self.name).rglob("*")))
        return [
            *(path.relative_to(self.prefix).as_posix() for path in texts),
            *self.matching(r"share/licenses/.*"),
        ]

    @property
    def includes(self) -> list[str]:
        """The include folders: `include`, and any that its pkg-config files name."""
        flags = (f for each in self._pkg_config_flags() for f in each if f.startswith("-I"))
        found = (re.search(r"(lib/[^/]+/)?include(/.*)?$", flag.rstrip("/")) for flag in flags)
        folders = {"include", *(each[0] for each in found if each)}
        return sorted(name for name in folders if self.headers and (self.prefix / name).is_dir())

    @property
    def defines(self) -> list[str]:
        """The macros that all of its pkg-config files define."""
        each = [{f[2:] for f in flags if f.startswith("-D")} for flags in self._pkg_config_flags()]
        return sorted(set.intersection(*each)) if each else []

    def _pkg_config_flags(self) -> Iterator[list[str]]:
        for name in self.matching(r"(lib|share)/pkgconfig/[^/]+\.pc"):
            yield cflags_in((self.prefix / name).read_text(encoding="utf-8", errors="replace"))


def read_packages(prefix: Path) -> dict[str, Package]:
    packages = (Package.read(prefix, each) for each in sorted((prefix / PACKAGE_RECORDS).iterdir()))
    return {package.name: package for package in packages}


def cflags_in(text: str) -> list[str]:
    """Returns the compiler flags in a pkg-config file, with its variables filled in."""
    variables: dict[str, str] = {}
    for name, sign, value in re.findall(r"^(\w+)[ \t]*([=:])(.*)", text, re.MULTILINE):
        value = re.sub(r"\$\{(\w+)\}", lambda used: variables.get(used[1], ""), value.strip())
        if sign == "=":
            variables[name] = value
        elif name.lower() == "cflags":
            return shlex.split(value)
    return []
