"""Writes this repository's kernels as projects for the peer.

Sources, compilers and flags are read from our own build's actions, so they cannot drift apart.
"""

import itertools
import json
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.builds.ours import Clone, run
from benchmarks.builds.peer import PeerProject
from benchmarks.builds.tools import locked
from jaxlib_builder.bazel.options import last_value

PRECOMPILED = "xla/ffi/api/ffi.h"

_BACKENDS = ("cpu", "cuda")
_DRIVER_FLAG = re.compile(r"--(no-default-config|target=|gcc-install-dir=|sysroot=)")
_CODE_FLAG = re.compile(r"-(O|m|W|f(?!random-seed|file-compilation|.*(pch|module)))")
_LINK_FLAGS = ("-fuse-ld=lld", "-static-libstdc++", "-static-libgcc", "-Qunused-arguments")
_PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "peer_{backend}"
version = "1"
"""
_CHECK_MODULES = """
import json, peer_cpu._kernels, peer_cuda._kernels
for module in (peer_cpu._kernels, peer_cuda._kernels):
    assert not module.start()
    assert json.loads(module.describe())["handlers"]
"""
_CHECK_LIBRARIES = """
import ctypes, json
for package in ("peer_cpu", "peer_cuda"):
    library = ctypes.CDLL(f"./{package}/lib_kernels.so")
    library.JaxlibBuilderStart.restype = library.JaxlibBuilderDescribe.restype = ctypes.c_char_p
    assert not library.JaxlibBuilderStart()
    assert json.loads(library.JaxlibBuilderDescribe())["handlers"]
"""


class Actions:
    """Reads how Bazel has built a clone."""

    def __init__(self, built: Clone) -> None:
        self._built = built
        self.root = Path(built.tool("bazel", "info", "execution_root").strip())

    def cxx_commands(self, target: str) -> list[list[str]]:
        query = f'mnemonic("CppCompile", deps({target}))'
        found = self._built.tool(
            "bazel", "aquery", "--output=jsonproto", "--noinclude_artifacts", query
        )
        commands = (action["arguments"] for action in json.loads(found)["actions"])
        return [
            each for each in commands if re.fullmatch(r"(?!bazel-out/).*\.(cc|cpp)", _source(each))
        ]

    def cuda_sources(self, target: str) -> list[str]:
        found = self._built.tool("bazel", "cquery", f'kind("source file", deps({target}))')
        return sorted({"/".join(each) for each in re.findall(r"^//(\S+):(\S+\.cu) ", found, re.M)})

    def write_compiler(self, script: Path, command: list[str]) -> Path:
        """Writes a script that runs the clang of `command`, with its sysroot and C++ library."""
        words = [
            re.sub(r"external/.*", lambda path: str((self.root / path[0]).resolve()), word)
            for word in (command[0], "--driver-mode=g++", *filter(_DRIVER_FLAG.match, command))
        ]
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*words, *_LINK_FLAGS])} "$@"\n')
        script.chmod(0o755)
        return script


def write_projects(built: Clone, options: list[str], folder: Path) -> dict[str, PeerProject]:
    """Returns the kernels as a nanobind module for each Python, and as one plain library."""
    actions, root = Actions(built), folder / "modules"
    shutil.copytree(built.project.sources / "plugins", root / "plugins")
    shutil.copy(Path(__file__).with_name("binding.cc"), root)
    (root / "exports.lds").write_text("{ global: PyInit_*; JaxlibBuilder*; local: *; };\n")
    wheels: dict[str, dict[str, str | Path]] = {}
    for backend in _BACKENDS:
        target = f"//plugins:{backend}_extension"
        commands = actions.cxx_commands(target)
        compiler = actions.write_compiler(folder / "clang++", commands[0])
        wheels[backend] = {"CMAKE_CXX_COMPILER": compiler}
        lines = list(_cxx_cmake(commands, actions, compiler, root))
        if backend == "cuda":
            wheels[backend] |= _cuda_variables(options, compiler)
            lines.append(f"add_sources(device SOURCES {_listed(actions.cuda_sources(target))})")
        (root / backend).mkdir()
        shutil.copy(Path(__file__).with_name("CMakeLists.txt"), root / backend)
        (root / backend / "sources.cmake").write_text("\n".join(lines) + "\n")
        (root / backend / "pyproject.toml").write_text(_PYPROJECT.format(backend=backend))

    plain = PeerProject(built.project, folder / "plain", wheels, _CHECK_LIBRARIES)
    shutil.copytree(root, plain.sources)
    for backend in _BACKENDS:
        with (plain.sources / backend / "pyproject.toml").open("a") as file:
            file.write('\n[tool.scikit-build]\nwheel.py-api = "py3"\n')
    nanobind = locked("nanobind") / "site-packages" / "nanobind"
    bound = {name: variables | {"NANOBIND": nanobind} for name, variables in wheels.items()}
    modules = replace(plain, sources=root, wheels=bound, check=_CHECK_MODULES)
    return {"modules": modules, "plain": plain}


def _source(command: list[str]) -> str:
    return command[command.index("-c") + 1]


def _listed(paths: list[str]) -> str:
    return " ".join(f'"${{WORKSPACE}}/{path}"' for path in paths)


def _cxx_cmake(
    commands: list[list[str]], actions: Actions, compiler: Path, root: Path
) -> Iterator[str]:
    pairs = dict.fromkeys(pair for command in commands for pair in itertools.pairwise(command))
    defines = list(dict.fromkeys(flag for flag, _ in pairs if re.fullmatch(r'-D[^"]*', flag)))
    folders = [value for flag, value in pairs if flag in ("-isystem", "-iquote")]
    for folder in (each for each in folders if re.fullmatch("bazel-out/[^/]+/bin", each)):
        # The peer gets the generated headers for nothing.
        for header in (actions.root / folder).glob("plugins/*/*.h"):
            shutil.copyfile(header, root / header.relative_to(actions.root / folder))
    external = [
        (actions.root / value).resolve()
        for flag, value in pairs
        if flag == "-isystem" and value.startswith("external/")
    ]
    yield 'include_directories("${WORKSPACE}")'
    yield from (f'include_directories(SYSTEM "{each}")' for each in external)
    yield from (f'add_compile_definitions("{each[2:]}")' for each in defines)

    preprocess = (compiler, "-M", "-I.", *(f"-isystem{each}" for each in external), *defines)
    groups = defaultdict(list)
    for source, command in {_source(command): command for command in commands}.items():
        flags = (
            b for a, b in itertools.pairwise(command) if _CODE_FLAG.match(b) and a != "-Xclang"
        )
        groups[" ".join(flags), PRECOMPILED in run(*preprocess, source, cwd=root)].append(source)
    for index, ((options, reads_ffi), sources) in enumerate(groups.items()):
        # Precompiling for a single source would only add work.
        header = f" PRECOMPILE <{PRECOMPILED}>" if reads_ffi and len(sources) > 1 else ""
        yield f"add_sources(part{index} SOURCES {_listed(sources)} OPTIONS {options}{header})"


def _cuda_variables(options: list[str], host_compiler: Path) -> dict[str, str | Path]:
    toolkit = last_value(options, "repo_env=HERMETIC_CUDA_ROOT")
    capabilities = str(last_value(options, "repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES"))
    architectures = re.sub(r"sm_(\w+)", r"\1-real", capabilities).replace("compute_", "")
    return {
        "CMAKE_CUDA_COMPILER": f"{toolkit}/bin/nvcc",
        "CMAKE_CUDA_HOST_COMPILER": host_compiler,
        "ARCHITECTURES": architectures.replace(",", ";"),
    }
