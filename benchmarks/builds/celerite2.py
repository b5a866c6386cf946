"""celerite2, a real project: as its sdist builds it, and as `jaxlib-builder init` adopts it."""

import shutil
from pathlib import Path

from benchmarks.builds.ours import PYTHONS, Clone, Project, run
from benchmarks.builds.peer import PeerProject
from benchmarks.builds.project import Actions
from benchmarks.builds.tools import Tools, locked

VERSION = "0.3.3"
# The sdist requires this version, and imports it to find the FFI headers.
JAX = "0.8.0"

_SHA256 = "794208355023c742f1b95e5478535eace1ca2e698cbdfd4757b541e23742384f"
_EDITED = "python/celerite2/driver.cpp"
# Its CMakeLists.txt leaves out xla_ops, with no error, if it cannot import JAX.
_CHECK = "import celerite2.backprop, celerite2.driver, celerite2.jax.xla_ops"


def adopt(tools: Tools, folder: Path) -> Project:
    project = Project(_unpack(tools, folder), "jaxlib", _EDITED, edits=1)
    Clone(project, project.sources).tool("init", ".")
    return project


def as_published(built: Clone, tools: Tools, folder: Path) -> PeerProject:
    """Returns the unchanged sdist, with the compiler and the optimisation of our own build."""
    sources, actions = _unpack(tools, folder), Actions(built)
    command = actions.cxx_commands("//:driver")[0]
    optimisation = (flag for flag in command if flag.startswith(("-O", "-m", "-DNDEBUG")))
    variables: dict[str, str | Path] = {
        "CMAKE_CXX_COMPILER": actions.write_compiler(folder / "clang++", command),
        "CMAKE_CXX_FLAGS_RELEASE": " ".join(optimisation),
        # pybind11 would add -flto, which ours lacks and whose work ccache cannot keep.
        "CMAKE_INTERPROCEDURAL_OPTIMIZATION": "OFF",
        "pybind11_DIR": locked("pybind11") / "site-packages/pybind11/share/cmake/pybind11",
    }
    return PeerProject(built.project, sources, {".": variables}, _CHECK, (_install_jax(tools),))


def _unpack(tools: Tools, folder: Path) -> Path:
    name = f"celerite2-{VERSION}"
    if not (sdist := tools.folder / f"{name}.tar.gz").exists():
        requirement = tools.folder / "celerite2.txt"
        requirement.write_text(f"celerite2=={VERSION} --hash=sha256:{_SHA256}\n")
        flags = ("--no-deps", "--no-binary=celerite2", "--no-build-isolation")
        run(tools.programs / "pip", "download", *flags, "-r", requirement, "-d", tools.folder)
    folder.mkdir(parents=True)
    run("tar", "-xf", sdist, cwd=folder)
    return folder / name


def _install_jax(tools: Tools) -> Path:
    if not (folder := tools.folder / f"jax-{JAX}").exists():
        partial = tools.folder / "jax.partial"
        flags = (f"--python-version={PYTHONS[0]}", "--only-binary=:all:", "--no-compile")
        run(tools.programs / "pip", "install", *flags, "-U", f"--target={partial}", f"jax=={JAX}")
        shutil.move(partial, folder)
    # Compiles the bytecode, as installing it there would.
    imports = "import jax.ffi, setuptools_scm"
    run(tools.pythons[PYTHONS[0]], "-Pc", imports, env=tools.python_variables(folder))
    return folder
