"""Installs the peer's tools, in a folder that later runs can use again."""

import importlib.metadata
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.builds.ours import PYTHONS, run
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.channel import Channel, awaited, lock_entries
from jaxlib_builder.store.locks import Lock, find_lock
from jaxlib_builder.store.store import Store

_STATED = ("scikit-build-core", "cmake", "ninja", "auditwheel", "build")
_IMPORTS = "import build.__main__, scikit_build_core.build.wheel"


@dataclass(frozen=True)
class Tools:
    folder: Path
    ccache: Path
    pythons: dict[str, Path]

    @property
    def programs(self) -> Path:
        return self.folder / "venv" / "bin"

    @property
    def packages(self) -> Path:
        return next(self.folder.glob("venv/lib/*/site-packages"))

    def python_variables(self, *more_packages: Path) -> dict[str, str]:
        """Returns the variables with which any locked Python imports the tools, from bytecode."""
        return {
            "PYTHONPATH": ":".join(map(str, (*more_packages, self.packages))),
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }

    def versions(self) -> list[str]:
        installed = importlib.metadata.distributions(path=[str(self.packages)])
        found = {each.name.replace("_", "-"): each.version for each in installed}
        ccache = run(self.ccache, "--print-version").strip()
        return [*(f"{name} {found[name]}" for name in _STATED), f"ccache {ccache}"]


def locked(name: str, version: str | None = None) -> Path:
    """Returns the folder of one of jaxlib-builder's own toolchains."""
    return Store(Host.current()).ensure(find_lock(name, version), lambda _: None)


def install(folder: Path) -> Tools:
    if not (done := folder / "venv" / "installed").exists():
        run(sys.executable, "-m", "venv", folder / "venv")
        run(folder / "venv" / "bin" / "pip", "install", *_STATED, "patchelf", "setuptools-scm")
        done.touch()
    pythons = {version: locked("python", version) / "bin" / "python3" for version in PYTHONS}
    tools = Tools(folder, _install_ccache(folder), pythons)
    for program in pythons.values():  # Compiles the bytecode, as installing there would.
        run(program, "-Pc", _IMPORTS, env=tools.python_variables())
    return tools


def _install_ccache(folder: Path) -> Path:
    host = replace(Host.current(), cache_dir=folder)
    if not (path := folder / "ccache.json").exists():
        records = awaited(Channel(host.conda_mirror).solve(["ccache >=4.10"]))
        path.write_text(Lock("ccache", "1", lock_entries(records)).to_json())
    return Store(host).ensure(Lock.read(path), lambda _: None) / "bin" / "ccache"
