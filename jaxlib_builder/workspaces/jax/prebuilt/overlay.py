"""Writes the Bazel workspace in which a checkout's kernels are compiled, outside the checkout.

jaxlib/       links to the checkout's sources and BUILD files, and stand-ins for its macros
repositories/ stand-ins for XLA and the rest, whose targets lead to what we supply
wheels/       for each wheel, a small one that holds only the compiled modules
ffi/          the FFI headers of the base
"""

import json
import os
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.store import MANIFEST
from jaxlib_builder.workspaces.jax.build_files import BuildGraph, StarlarkFile, package_of, path_of
from jaxlib_builder.workspaces.jax.prebuilt.base import Base
from jaxlib_builder.workspaces.jax.prebuilt.supplies import (
    SOURCES,
    Modules,
    needs_a_stand_in,
    supply_for,
)

FFI, PROJECT = "ffi", "project"

_LISTING = ".listing.json"
_FFI_HEADERS = "jaxlib/include/"
_DEFS = "@jaxlib_builder//toolchains:defs.bzl"
_MACROS = "@jaxlib_builder//toolchains/jax:macros.bzl"
# The rules expect a kernel project, and this stands for one that has no files.
_NO_PROJECT = '{"attributes": {}, "files": {}, "folders": {}, "unshipped_suffixes": []}'
_FIXED = {
    ".bazelignore": "repositories\n",
    ".bazelrc": f"try-import %workspace%/{RC_FILE}\n",
    "jax/BUILD.bazel": 'package_group(name = "internal", packages = ["public"])\n',
    "wheels/pyproject.toml": '[project]\nname = "compiled"\nversion = "0"\n',
    f"{PROJECT}/project.json": f'{{"for_bazel": {_NO_PROJECT}}}',
}

Contents = dict[str, str | bytes | Path]


def target_of(selector: str) -> str:
    return f"//wheels:{selector}"


@dataclass(frozen=True)
class Overlay:
    """The workspace, with `modules` by the name of their wheel, over the base of jaxlib."""

    folder: Path
    graph: BuildGraph
    modules: Mapping[str, Modules]
    jaxlib: Base

    def ensure(self) -> None:
        """Rewrites the folder if it is out of date. The caller must hold the workspace's lock."""
        contents = self._contents()
        listing = json.dumps(contents, default=repr, sort_keys=True)
        if (path := self.folder / _LISTING).is_file() and path.read_text() == listing:
            return
        path.unlink(missing_ok=True)
        for name in {name.partition("/")[0] for name in contents}:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for name, content in contents.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (self.folder / name).symlink_to(content)
            else:
                (self.folder / name).write_bytes(os.fsencode(content))
        path.write_text(listing)

    def _contents(self) -> Contents:
        generated: defaultdict[str, str] = defaultdict(str)
        for label, text in (*self._stand_in_macros(), *self._stand_in_targets()):
            repository = label.partition("//")[0].removeprefix("@")
            top = f"repositories/{repository}/" if repository else ""
            generated[top + path_of(label)] += text
            if not label.startswith(f"//{SOURCES}"):  # A folder needs one to be a package.
                generated[top + path_of(f"//{package_of(label)}:BUILD.bazel")] += ""
        repositories = sorted({n.split("/")[1] for n in generated if n.startswith("repositories/")})
        return {
            **dict(self._links(SOURCES, generated)),
            **generated,
            **_FIXED,
            **{f"repositories/{name}/WORKSPACE": "" for name in repositories},
            **self._ffi_headers(),
            "WORKSPACE": _workspace_file(repositories),
            "wheels/BUILD.bazel": self._wheel_targets(),
        }

    def _links(self, name: str, replaced: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
        """Yields a link for a whole folder, or for each entry of one that has a stand-in."""
        if any(each.startswith(f"{name}/") for each in replaced):
            for path in (self.graph.root / name).iterdir():
                yield from self._links(f"{name}/{path.name}", replaced)
        else:
            yield name, self.graph.root / name

    def _build_files(self) -> list[StarlarkFile]:
        reaches = [modules.reach for modules in self.modules.values()]
        return [self.graph.package(name) for reach in reaches for name in sorted(reach.packages)]

    def _stand_in_macros(self) -> Iterator[tuple[str, str]]:
        """Yields each .bzl file that cannot be loaded here, with a text that has its symbols."""
        is_called: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        for file in self._build_files():
            for name, load in file.loads.items():
                if needs_a_stand_in(self.graph, load.label):
                    symbols = is_called[load.label]
                    symbols[load.symbol] = symbols.get(load.symbol) or bool(file.calls_to(name))
        for label, symbols in is_called.items():
            yield label, f"load({_MACROS!r}, 'stand_in_for')\n"
            for symbol, is_a_macro in sorted(symbols.items()):
                yield label, f"{symbol} = {f'stand_in_for({symbol!r})' if is_a_macro else []}\n"

    def _stand_in_targets(self) -> Iterator[tuple[str, str]]:
        """Yields a BUILD file and a target for it, for each label that we supply."""
        for label in sorted({each for m in self.modules.values() for each in m.reach.beyond}):
            package, _, name = label.partition(":")
            attributes = {"deps": [supply_for(label)], "visibility": ["//visibility:public"]}
            yield f"{package}:BUILD.bazel", _call("cc_library", name=name, **attributes)

    def _wheel_targets(self) -> str:
        wheels = (
            _call("kernel_wheel", name=name, extensions=each.labels, project="pyproject.toml")
            for name, each in self.modules.items()
        )
        return "".join([f"load({_DEFS!r}, 'kernel_wheel')\n", *wheels])

    def _ffi_headers(self) -> Contents:
        with zipfile.ZipFile(self.jaxlib.path) as wheel:
            names = (n for n in wheel.namelist() if n.startswith(_FFI_HEADERS) and n.endswith(".h"))
            headers = {f"{FFI}/site-packages/{n}": wheel.read(n) for n in names if ".." not in n}
        if not headers:
            raise RefusedError(
                f"{self.jaxlib.path} has no FFI headers in {_FFI_HEADERS}, which kernels need.",
                "Name a base that was built by JAX's own rules.",
            )
        manifest = json.dumps({"version": str(self.jaxlib.name.version)})
        return {**headers, f"{FFI}/{MANIFEST}": manifest}


def _workspace_file(repositories: list[str]) -> str:
    local = (_call("local_repository", name=n, path=f"repositories/{n}") for n in repositories)
    return "".join([*local, f"load({_DEFS!r}, 'kernel_toolchains')\n", "kernel_toolchains()\n"])


def _call(rule: str, **attributes: object) -> str:
    pairs = (f"{key} = {json.dumps(each, ensure_ascii=False)}" for key, each in attributes.items())
    return f"{rule}({', '.join(pairs)})\n"
