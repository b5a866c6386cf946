"""The peer: scikit-build-core with CMake and Ninja, then `auditwheel repair`.

Its sources, compilers and flags are read from our own build's actions, so they cannot drift apart.
"""

import itertools
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.builds.ours import PYTHONS, Clone, copy_sources, run
from jaxlib_builder.bazel.options import last_value

BACKENDS = ("cpu", "cuda")
Place = Callable[[str], Path]

_TOOLS = ("auditwheel", "build", "cmake", "ninja", "patchelf", "scikit-build-core")
_DRIVER_FLAG = re.compile(r"--(no-default-config|target=|gcc-install-dir=|sysroot=)")
_CODE_FLAG = re.compile(r"-(O|m|W|f(?!random-seed|file-compilation))")
_PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "peer_{backend}"
version = "1"

[tool.scikit-build]
build-dir = "build/{{wheel_tag}}"
cmake.define = {{ {defines} }}
"""


@dataclass(frozen=True)
class Peer:
    """`tools` is a virtual environment, and `pythons` are the programs to build for."""

    root: Path
    tools: Path
    pythons: dict[str, Path]

    @property
    def _packages(self) -> Path:
        return next(self.tools.glob("lib/*/site-packages"))

    @property
    def _python_variables(self) -> dict[str, str]:
        return {
            "PYTHONPATH": str(self._packages),
            "PYTHONPYCACHEPREFIX": str(self.tools / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }

    def warm_up(self) -> None:
        """Compiles the tools' bytecode for each Python, as installing them there would."""
        for program in self.pythons.values():
            imports = "import build.__main__, scikit_build_core.build.wheel"
            run(program, "-Pc", imports, env=self._python_variables)

    def build(self, python: str) -> None:
        programs = (
            self._packages / "cmake" / "data" / "bin",
            self.tools / "bin",
            os.environ["PATH"],
        )
        environment = {**os.environ, "PATH": os.pathsep.join(map(str, programs))}
        for backend in BACKENDS:
            project = self.root / backend
            shutil.rmtree(project / "dist", ignore_errors=True)
            frontend = ("-Pm", "build", "--wheel", "--no-isolation", "--skip-dependency-check")
            run(
                self.pythons[python],
                *frontend,
                cwd=project,
                env=environment | self._python_variables,
            )
            (wheel,) = project.glob("dist/*.whl")
            run(self.tools / "bin" / "auditwheel", "repair", wheel, cwd=project, env=environment)

    def count_handlers(self) -> list[int]:
        """Shows that the peer's wheels work."""
        counts = []
        for backend in BACKENDS:
            wheel = min(self.root.glob(f"{backend}/wheelhouse/*.whl"))
            shutil.unpack_archive(wheel, self.root / "installed", "zip")
            code = f"from peer_{backend} import _kernels; print(len(_kernels.handlers()))"
            counts.append(
                int(run(self.pythons[PYTHONS[0]], "-Bc", code, cwd=self.root / "installed"))
            )
        return counts


def install_tools(folder: Path) -> Path:
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", *_TOOLS)
    return folder


def write_projects(built: Clone, options: list[str], root: Path) -> None:
    """Writes a CMake project for each wheel that `built` has built with `options`."""
    execution_root = Path(built.tool("bazel", "info", "execution_root").strip())
    workspace = copy_sources(root / "workspace")

    def placed(path: str) -> Path:
        if path.startswith("external/"):
            return (execution_root / path).resolve()
        if path.startswith("bazel-out/"):  # Generated headers, which the peer gets for nothing.
            for header in (execution_root / path).glob("plugins/**/*.h"):
                copy = workspace / header.relative_to(execution_root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(header, copy)
        return workspace / path

    for backend in BACKENDS:
        query = f'mnemonic(".*Compile", deps(//plugins:{backend}_extension))'
        actions = json.loads(built.tool("bazel", "aquery", "--output=jsonproto", query))["actions"]
        commands = [action["arguments"] for action in actions]
        project = root / backend
        project.mkdir()
        shutil.copy(Path(__file__).with_name("CMakeLists.txt"), project)
        (project / "sources.cmake").write_text("\n".join(dict.fromkeys(_cmake(commands, placed))))
        compiler = _write_compiler(root / "clang++", commands, placed)
        defines = {"WORKSPACE": str(workspace), "CMAKE_CXX_COMPILER": str(compiler)}
        if backend == "cuda":
            defines |= _cuda_defines(options, compiler)
        table = ", ".join(f"{name} = {json.dumps(value)}" for name, value in defines.items())
        (project / "pyproject.toml").write_text(_PYPROJECT.format(backend=backend, defines=table))


def _cmake(commands: list[list[str]], placed: Place) -> Iterator[str]:
    for command in commands:
        source = placed(command[command.index("-c") + 1])
        yield f'target_sources(_kernels PRIVATE "{source}")'
        if source.suffix == ".cu":
            continue
        flags = ";".join(filter(_CODE_FLAG.match, command))
        yield f'set_source_files_properties("{source}" PROPERTIES COMPILE_OPTIONS "{flags}")'
        for flag, value in itertools.pairwise(command):
            if flag.startswith("-D") and '="' not in flag:
                yield f'target_compile_definitions(_kernels PRIVATE "{flag[2:]}")'
            elif flag in ("-isystem", "-iquote") and "hermetic_python" not in value:
                kind = "SYSTEM " * (flag == "-isystem")
                yield f'target_include_directories(_kernels {kind}PRIVATE "{placed(value)}")'


def _write_compiler(script: Path, commands: list[list[str]], placed: Place) -> Path:
    command = next(command for command in commands if command[0].endswith("clang"))
    flags = [
        re.sub(r"external/.*", lambda path: str(placed(path[0])), flag)
        for flag in filter(_DRIVER_FLAG.match, command)
    ]
    words = [str(placed(command[0])), "--driver-mode=g++", "-fuse-ld=lld", "-Qunused-arguments"]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(words + flags)} "$@"\n')
    script.chmod(0o755)
    return script


def _cuda_defines(options: list[str], host_compiler: Path) -> dict[str, str]:
    toolkit = last_value(options, "repo_env=HERMETIC_CUDA_ROOT")
    capabilities = str(last_value(options, "repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES"))
    architectures = re.sub(r"sm_(\w+)", r"\1-real", capabilities).replace("compute_", "")
    return {
        "CMAKE_CUDA_COMPILER": f"{toolkit}/bin/nvcc",
        "CMAKE_CUDA_HOST_COMPILER": str(host_compiler),
        "CMAKE_CUDA_ARCHITECTURES": architectures.replace(",", ";"),
    }
