"""What a kernel project brings to a build: its package files, FFI headers and libraries."""

import itertools
import re
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.project import KernelProject, ffi_headers_for
from jaxlib_builder.project.repository import ProjectRepository
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import JAXLIB
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.libraries.lock import LOCK_FILE, LibraryLock, advice_to_lock
from jaxlib_builder.store.libraries.repository import LibraryRepository
from jaxlib_builder.store.locks import Lock, find_lock, libraries_lock, locked_versions
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS
from jaxlib_builder.targets.python import Python
from jaxlib_builder.wheels.project import EXTRAS
from jaxlib_builder.workspaces.kernels import cpu
from jaxlib_builder.workspaces.kernels.setup import Setup

_BAZEL_FILE = re.compile(r"(^|/)BUILD(\.bazel)?$|\.(bzl|BUILD)$")
# A label may be put together, as in "@jaxlib_builder//libs:" + name.
_WORD = re.compile(r"""[:"'](\w+)["']""")
_RULE = re.compile(r"\bpython_extension\b")
# In a clone of this tool, these define and test the labels.
_RULES = ("libs/", "tests/rules/", "toolchains/")
_NEED_PYTHON = ("nanobind", "pybind11", "python", "python_extension")


def set_up_project(setup: Setup, project: KernelProject, stamp: Stamp, state_dir: Path) -> None:
    setup.use(ffi_headers_for(project.oldest_jaxlib))
    setup.use(find_lock("packer", platform=setup.host))
    with setup.collecting_problems():
        version = project.metadata.stamped(stamp).version
        repository = ProjectRepository(state_dir / "project", project, version)
        setup.use_staged("KERNEL_PROJECT_ROOT", repository)
    if JAXLIB in project.manifest.targets:
        setup.problems += project.packages.problems
    for file in (
        each for each in project.version_files if not project.packages.place_of(each.source)
    ):
        message = f"The version file {file.source} is in no package, so only the sdist gets it."
        setup.warn(message, "If Python imports it, correct its path in [tool.setuptools_scm].")
    if project.offers_plugins and not project.has_dynamic_extras:
        setup.warn(
            "uv will not see the extras that `plugins` adds when it installs from the sources.",
            f'Add "{EXTRAS}" to dynamic in the [project] table of {project.metadata.path}.',
        )


def set_up_python(setup: Setup, project: KernelProject, python: Python, settings: Settings) -> None:
    """Adds the Python, if the project has bindings. Otherwise its wheels serve every Python."""
    if not setup.named_libraries.isdisjoint(_NEED_PYTHON):
        cpu.set_up_python(setup, python)
    elif settings.source_of("python_version") != "default":
        cpu.lock_of(python, setup.host)  # Refuses one that cannot be tested on.
    allowed = project.metadata.metadata.requires_python
    if allowed and not python.meets(allowed):
        raise RefusedError(
            f"{project.metadata.path} requires Python {allowed}, and the build is for {python}.",
            "Choose another with --python_version, or change requires-python.",
        )


def set_up_named_libs(setup: Setup, state_dir: Path) -> None:
    """Adds the toolchain of each `//libs` label that the workspace uses, other than CUDA's."""
    if "pybind11" in setup.named_libraries:
        setup.use(find_lock("pybind11"))
    if "openmp" in setup.named_libraries:
        with setup.collecting_problems():
            _set_up_openmp(setup, state_dir)


def _set_up_openmp(setup: Setup, state_dir: Path) -> None:
    target = setup.target
    fault = f"OpenMP's runtime has no lock for {target}"
    if locked_versions("openmp", target):
        _show_to_bazel(setup, find_lock("openmp", platform=target), ("llvm-openmp",), state_dir)
    elif any(platform.machine in setup.named_libraries for platform in KERNEL_PLATFORMS):
        # A BUILD file chooses by CPU, so only Bazel can tell whether the label is reached.
        setup.notes.append(f"{fault}, so a target that still needs //libs:openmp will fail.")
    else:
        raise RefusedError(
            f"{fault}, and a BUILD file names //libs:openmp.",
            f'Use a select() to leave that label out for "@platforms//cpu:{target.machine}".',
        )


def set_up_libraries(setup: Setup, project: KernelProject, state_dir: Path, offline: bool) -> None:
    """Shows Bazel the project's locked libraries, or notes that they have yet to be solved."""
    if not (ranges := project.manifest.libraries):
        return
    if not (lock := LibraryLock.read(project.root)):
        fault = f"{LOCK_FILE} is missing"
    elif lock.ranges != ranges:
        fault = f"{LOCK_FILE} was made for other version ranges"
    elif (packages := lock.platforms.get(setup.target.conda_subdir)) is None:
        fault = f"{LOCK_FILE} does not cover {setup.target.machine}"
    else:
        _show_to_bazel(setup, libraries_lock(packages), tuple(ranges), state_dir)
        return
    if offline:
        raise RefusedError(f"{fault}, and --offline is set.", advice_to_lock(setup.target))
    setup.unlocked_libraries = ranges
    setup.notes.append(f"{fault}, so a build first solves {', '.join(ranges)} and writes it.")


def _show_to_bazel(setup: Setup, lock: Lock, public: tuple[str, ...], state_dir: Path) -> None:
    clang, patchelf = (find_lock(name, platform=setup.host) for name in ("clang", "patchelf"))
    sysroot = find_lock("sysroot", platform=setup.target) if setup.is_cross else clang
    locks = (lock, clang, patchelf, sysroot)
    for each in locks:
        setup.use(each)
    # Each platform has its own folder, so that builds for both can take turns.
    folder = f"{lock.name}-{setup.target.machine}" if setup.is_cross else lock.name
    parent = state_dir / "linked" / folder
    repository = LibraryRepository.within(parent, public, *map(setup.store.path_of, locks))
    setup.use_staged(f"KERNEL_{lock.name.upper()}_ROOT", repository)


def named_libraries(project: KernelProject) -> frozenset[str]:
    """Returns every word in the workspace's Bazel files that may name what we supply."""
    skipped = _bazel_ignores(project.root)
    if (project.root / "toolchains" / "defs.bzl").is_file():
        skipped += _RULES
    names = (n for n in project.files if _BAZEL_FILE.search(n) and not n.startswith(skipped))
    texts = (_text_of(project.root / name) for name in names)
    words = (_WORD.findall(text) if "//libs:" in text else _RULE.findall(text) for text in texts)
    return frozenset(itertools.chain.from_iterable(words))


def _bazel_ignores(root: Path) -> tuple[str, ...]:
    return tuple(
        f"{line.strip().rstrip('/')}/" for line in _text_of(root / ".bazelignore").split("\n")
    )


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
