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
from typing import NamedTuple

from benchmarks.builds.ours import Clone
from benchmarks.builds.peer import PeerProject
from benchmarks.builds.tools import locked
from jaxlib_builder.bazel.options import last_value

_BACKENDS = ("cpu", "cuda")
_DRIVER_FLAG = re.compile(r"--(no-default-config|target=|gcc-install-dir=|sysroot=)")
_CODE_FLAG = re.compile(r"-(D[^\"]*$|O|m|W|f(?!random-seed|file-compilation|.*(pch|module)))")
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


class _Settings(NamedTuple):
    includes: tuple[str, ...]
    options: tuple[str, ...]


class Actions:
    """Reads how Bazel has built a clone."""

    def __init__(self, built: Clone) -> None:
        self._built = built
        self.root = Path(built.tool("bazel", "info", "execution_root").strip())

    def cxx_commands(self, target: str) -> list[list[str]]:
        """Returns the commands that compile C++ or precompile a header."""
        query = f'mnemonic("CppCompile|HeaderCompile", deps({target}))'
        flags = ("--output=jsonproto", "--noinclude_artifacts")
        found = json.loads(self._built.tool("bazel", "aquery", *flags, query))["actions"]
        return [each["arguments"] for each in found]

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
        if backend == "cuda":
            wheels[backend] |= _cuda_variables(options, compiler)
        _copy_generated_headers(actions, commands[0], root)
        on_device = actions.cuda_sources(target) if backend == "cuda" else []
        lines = _cmake(actions, commands, on_device)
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


def _source(command: list[str]) -> str | None:
    """Returns the C++ file that a command compiles, unless it is a generated one."""
    path = command[command.index("-c") + 1] if "-c" in command else ""
    return path if re.fullmatch(r"(?!bazel-out/).*\.(cc|cpp)", path) else None


def _copy_generated_headers(actions: Actions, command: list[str], root: Path) -> None:
    outputs = actions.root.joinpath(*command[command.index("-o") + 1].split("/")[:3])
    for header in outputs.glob("plugins/*/*.h"):
        shutil.copyfile(header, root / header.relative_to(outputs))


def _settings_of(command: list[str], actions: Actions) -> _Settings:
    pairs = list(itertools.pairwise(command))
    folders = (path for flag, path in pairs if flag == "-isystem" and path.startswith("external/"))
    return _Settings(
        tuple(str((actions.root / path).resolve()) for path in folders),
        tuple(word for before, word in pairs if _CODE_FLAG.match(word) and before != "-Xclang"),
    )


def _cmake(actions: Actions, commands: list[list[str]], on_device: list[str]) -> Iterator[str]:
    """Yields an object library for the precompiled header, and for each group of like sources."""
    by_source = {}
    # A source may have two actions, of which only the one with the precompiled header runs.
    for command in sorted(commands, key=lambda words: "-include-pch" in words):
        if source := _source(command):
            by_source[source] = (_settings_of(command, actions), "-include-pch" in command)
        elif "-xc++-header" in command:
            header = command[command.index("-xc++-header") + 1]
            yield f"precompile(<{header}> {_as_arguments(_settings_of(command, actions))})"
    groups = defaultdict(list)
    for source, alike in sorted(by_source.items()):
        groups[alike].append(source)
    if on_device:
        widest = max((each for each, _ in groups), key=lambda each: len(each.includes))
        defines = tuple(each for each in widest.options if each.startswith("-D"))
        groups[widest._replace(options=defines), False] = on_device
    for index, ((settings, is_sped_up), sources) in enumerate(groups.items()):
        paths = " ".join(f"../{source}" for source in sources)
        reuse = " PRECOMPILED" * is_sped_up
        yield f"add_objects(part{index}{reuse} SOURCES {paths} {_as_arguments(settings)})"


def _as_arguments(settings: _Settings) -> str:
    return f'INCLUDES "{";".join(settings.includes)}" OPTIONS "{";".join(settings.options)}"'


def _cuda_variables(options: list[str], host_compiler: Path) -> dict[str, str | Path]:
    toolkit = last_value(options, "repo_env=HERMETIC_CUDA_ROOT")
    capabilities = str(last_value(options, "repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES"))
    architectures = re.sub(r"sm_(\w+)", r"\1-real", capabilities).replace("compute_", "")
    return {
        "CMAKE_CUDA_COMPILER": f"{toolkit}/bin/nvcc",
        "CMAKE_CUDA_HOST_COMPILER": host_compiler,
        "ARCHITECTURES": architectures.replace(",", ";"),
    }
