"""The peer: scikit-build-core with CMake, Ninja and ccache, then `auditwheel repair`."""

import os
import shutil
import sys
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.builds.ours import PYTHONS, Project, run
from benchmarks.builds.tools import Tools

CCACHE_SETTINGS = {
    "hash_dir": "false",
    "depend_mode": "true",  # A miss then costs no extra run of the preprocessor.
    "sloppiness": "include_file_ctime,include_file_mtime,pch_defines,time_macros",
}
_FRONTEND = ("-Pm", "build", "--wheel", "--no-isolation", "--skip-dependency-check")
_HITS = ("direct_cache_hit", "preprocessed_cache_hit")


@dataclass(frozen=True)
class PeerProject:
    """The peer's form of the project `original`.

    `wheels` maps the folder of each pyproject.toml in `sources` to its CMake variables. `check` is
    Python code that fails unless the unpacked wheels work. `packages` go on PYTHONPATH.
    """

    original: Project
    sources: Path
    wheels: Mapping[str, Mapping[str, str | Path]]
    check: str
    packages: tuple[Path, ...] = ()


class PeerClone:
    """A new copy of a project, with no build folder."""

    def __init__(self, project: PeerProject, tools: Tools, scratch: Path, cache: Path) -> None:
        self.project, self.tools = project, tools
        self.root = scratch / uuid.uuid4().hex
        shutil.copytree(project.sources, self.root)
        settings = {"cache_dir": cache, "base_dir": self.root, **CCACHE_SETTINGS}
        (config := self.root / "ccache.conf").write_text(
            "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        programs = (tools.packages / "cmake" / "data" / "bin", tools.programs, os.environ["PATH"])
        # As in a Bazel action, the user's CXXFLAGS and the like must not apply.
        self._environment = {
            "PATH": os.pathsep.join(map(str, programs)),
            "CCACHE_CONFIGPATH": str(config),
        }
        self._for_python = self._environment | tools.python_variables(*project.packages)

    def build(self, python: str = PYTHONS[0]) -> None:
        launchers = {
            f"CMAKE_{each}_COMPILER_LAUNCHER": self.tools.ccache for each in ("CXX", "CUDA")
        }
        for name, variables in self.project.wheels.items():
            folder = self.root / name
            shutil.rmtree(folder / "dist", ignore_errors=True)
            defines = (f"-Ccmake.define.{k}={v}" for k, v in {**variables, **launchers}.items())
            command = (self.tools.pythons[python], *_FRONTEND, "-Cbuild-dir=build/{wheel_tag}")
            run(*command, *defines, cwd=folder, env=self._for_python)
            (wheel,) = folder.glob("dist/*.whl")
            repair = ("repair", "--wheel-dir", self.root / "wheelhouse" / python, wheel)
            run(self.tools.programs / "auditwheel", *repair, env=self._environment)

    def check_wheels(self, python: str = PYTHONS[0]) -> None:
        folder = self.root / "installed" / python
        for wheel in self.root.glob(f"wheelhouse/{python}/*.whl"):
            shutil.unpack_archive(wheel, folder, "zip")
        run(self.tools.pythons[python], "-c", self.project.check, cwd=folder, env=self._for_python)

    def take_counts(self) -> tuple[int, int]:
        """Returns ccache's hits and misses since the last call. Exits if it passed a source by."""
        printed = run(self.tools.ccache, "--print-stats", env=self._environment)
        run(self.tools.ccache, "--zero-stats", env=self._environment)
        counts = {name: int(count) for name, count in map(str.split, printed.splitlines())}
        refusals = ("bad_", "could_not_", "unsupported_", "preprocessor_error", "multiple_source")
        if refused := [name for name in counts if counts[name] and name.startswith(refusals)]:
            sys.exit(f"ccache could not cache some of the peer's sources: {', '.join(refused)}.")
        return sum(counts[name] for name in _HITS), counts["cache_miss"]
