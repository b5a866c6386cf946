"""Makes one of JAX's wheels from its base, the compiled modules and the checkout's Python files."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.tags import Tag
from packaging.version import InvalidVersion, Version

from jaxlib_builder.binaries.manylinux import LinuxPlatform
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system import git
from jaxlib_builder.wheels import sbom
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, parse_headers, with_tags
from jaxlib_builder.wheels.layout import SIGNATURES, WheelName, compressed_tags
from jaxlib_builder.wheels.record import Entry
from jaxlib_builder.wheels.sources import source_digest
from jaxlib_builder.wheels.splice import Member, PackedWheel, splice
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt.base import Base
from jaxlib_builder.workspaces.jax.prebuilt.changes import Changes

_MARK = "prebuilt.xla"
_VERSION_FILE = "jax/version.py"
# The one file that JAX's packing script renames.
_SOURCE_OF = {"jaxlib/__init__.py": "jaxlib/init.py"}


def version_over(base: Base, suffix: str) -> Version:
    """Returns the base's version with a local part, which requirements on JAX's wheels ignore."""
    version = base.name.version
    local = ".".join(filter(None, (version.local, _MARK, suffix.lstrip("+.-"))))
    try:
        return Version(f"{version.public}+{local}")
    except InvalidVersion as error:
        raise RefusedError(
            f"--wheel_version_suffix={suffix} cannot end a local version.",
            "Use letters and digits, with dots between them.",
        ) from error


@dataclass(frozen=True)
class Graft:
    """The last step of one wheel. `full_build` is the advice if the base turns out not to fit."""

    checkout: Checkout
    base: Base
    changes: Changes
    version: Version
    full_build: str

    def ensure(self) -> None:
        """Refuses, before anything is compiled, Python files that do not fit the fetched base."""
        sources = self._python_sources
        unplaced = set(self.changes.edited_python) - set(sources.values())
        if lost := sorted(path for path in unplaced if path.endswith(".py")):
            raise RefusedError(
                f"{', '.join(lost)} changed, and {self.base.title} has no plain copy to replace.",
                self.full_build,
            )
        with PackedWheel(self.base.path) as base:
            for member, source in sources.items():
                is_edited = source in self.changes.changed or member not in base.record
                if not is_edited and base.record[member] != Entry.of(self._read(source)):
                    raise RefusedError(
                        f"{member} in {self.base.path} is not that of commit "
                        f"{self.base.revision[:9]}, so the wheel was built from edited sources.",
                        "Name a base that was built from a commit as it is.",
                    )

    def finish(self, built: Path, folder: Path) -> Path:
        """Writes the wheel into `folder`, given the small one that holds the compiled modules."""
        tags = self._tags(WheelName.parse(built.name))
        stem = f"{self.package}-{self.version}"
        with PackedWheel(self.base.path) as base, PackedWheel(built) as compiled:
            modules = {self._place_of(n): each for n, each in compiled.contents.items()}
            python = {name: self._read(source) for name, source in self._python_sources.items()}
            python[f"{self.package}/version.py"] = self._version_file()
            members: dict[str, Member | bytes] = {**base.contents, **modules}
            members |= {n: c for n, c in python.items() if base.record.get(n) != Entry.of(c)}
            origins = {
                "compiled": sorted(modules),
                "from_checkout": sorted(python),
                "reused": sorted(base.contents.keys() - modules.keys() - python.keys()),
            }
            licenses = {n: m for n, m in compiled.metadata.items() if n.startswith("licenses/")}
            metadata: dict[str, Member | bytes] = {
                **{name: each for name, each in base.metadata.items() if name not in SIGNATURES},
                **licenses,
                BUILD_RECORD: self._record(compiled, origins),
                "METADATA": self._core_metadata(base, compiled, list(licenses)),
                "WHEEL": with_tags(base.read_metadata("WHEEL"), tags),
                sbom.WHEEL_SBOM: self._sbom(compiled),
            }
            path = folder / f"{stem}-{compressed_tags(tags)}.whl"
            splice(path, members, f"{stem}.dist-info", metadata)
        return path

    @property
    def package(self) -> str:
        return self.base.name.distribution.replace("-", "_")

    @cached_property
    def _python_sources(self) -> dict[str, str]:
        """The checkout's file for each Python member that is not generated."""
        with PackedWheel(self.base.path) as base:
            # JAX generates some type stubs anew, so the checkout's are taken only once edited.
            stubs = [n for n in base.contents if n.endswith(".pyi") and n in self.changes.changed]
            members = [*stubs, *(name for name in base.contents if name.endswith(".py"))]
        sources = {n: _SOURCE_OF.get(n, n) for n in (*members, *self.changes.added_python)}
        root = self.checkout.root
        return {n: source for n, source in sources.items() if (root / source).is_file()}

    def _read(self, source: str) -> bytes:
        # git may have converted the line ends, which are no edit.
        return (self.checkout.root / source).read_bytes().replace(b"\r\n", b"\n")

    def _place_of(self, module: str) -> str:
        """Returns where JAX keeps a module. Its plugins have theirs at the top of their package."""
        folder, _, file = module.rpartition("/")
        return f"{folder if self.package == 'jaxlib' else self.package}/{file.split('.')[0]}.so"

    def _tags(self, compiled: WheelName) -> frozenset[Tag]:
        """Returns the base's tags, unless the compiled modules need a newer system than it does."""
        ours = LinuxPlatform.parse(compiled.platforms[0])
        theirs = map(LinuxPlatform.parse, self.base.name.platforms)
        is_kept = all(ours and each and ours.implies(each) for each in theirs)
        return self.base.name.tags if is_kept else compiled.tags

    def _version_file(self) -> bytes:
        text = self.checkout.text(_VERSION_FILE)
        commit = git.revision_of(self.checkout.root)
        for name, value in (("_release_version", self.version), ("_git_hash", commit)):
            text = re.sub(rf"(?m)^{name}\b.*= None$", f"{name}: str = '{value}'", text, count=1)
        # JAX would read 0.9.1+local as (0, 9).
        return f"{text}\n__version_info__ = {self.version.release}\n".encode()

    def _record(self, compiled: PackedWheel, origins: dict[str, list[str]]) -> bytes:
        record: dict[str, Any] = json.loads(compiled.read_metadata(BUILD_RECORD))
        root, sources = self.checkout.root, (*self._python_sources.values(), _VERSION_FILE)
        record["sources"] |= {
            source: source_digest((root / source).read_bytes()) for source in sources
        }
        record["prebuilt_xla"] = {
            "base": {
                "file": self.base.path.name,
                "sha256": self._base_sha256,
                "revision": self.base.revision,
            },
            "xla_revision": self.checkout.xla_revision,
            **origins,
        }
        return json.dumps(record, indent=2, sort_keys=True).encode() + b"\n"

    @cached_property
    def _base_sha256(self) -> str:
        return self.base.sha256

    def _core_metadata(
        self, base: PackedWheel, compiled: PackedWheel, licenses: Sequence[str]
    ) -> bytes:
        theirs = base.read_metadata("METADATA")
        ours = parse_headers(compiled.read_metadata("METADATA"))
        added = _more_headers(parse_headers(theirs), ours, licenses)
        lines = "\n".join([f"Version: {self.version}", *added]).encode()
        return re.sub(rb"(?m)^Version:[^\r\n]*", lambda _: lines, theirs, count=1)

    def _sbom(self, compiled: PackedWheel) -> bytes:
        name = self.base.name
        base = sbom.distribution(name.distribution, str(name.version), self.base.path.name)
        base["description"] = "The base wheel, from which all that needs XLA is taken"
        base["hashes"] = [{"alg": "SHA-256", "content": self._base_sha256}]
        linked = json.loads(compiled.read_metadata(sbom.WHEEL_SBOM))["components"]
        subject = sbom.distribution(name.distribution, str(self.version))
        return sbom.bill_of_materials(subject, [(subject, [base, *linked])])


def _more_headers(
    base: dict[str, list[str]], compiled: dict[str, list[str]], licenses: Sequence[str]
) -> Iterator[str]:
    """Yields the metadata that the compiled modules add: their licences, and what they load."""
    if Version(base["metadata-version"][0]) >= Version("2.4"):
        yield from (f"License-File: {name.removeprefix('licenses/')}" for name in licenses)
    known = {each.partition(";")[0] for each in base.get("requires-dist", ())}
    for requirement in compiled.get("requires-dist", ()):
        extras = base.get("provides-extra", ())
        is_optional = any(f'extra == "{extra}"' in requirement for extra in extras)
        if is_optional and requirement.partition(";")[0] not in known:
            yield f"Requires-Dist: {requirement}"
