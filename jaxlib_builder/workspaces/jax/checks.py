"""The preflight checks that only a JAX checkout needs: its toolkits, programs and XLA."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight import flags, gpus, programs
from jaxlib_builder.preflight.check import Check, Request, warning
from jaxlib_builder.store import choose, probes
from jaxlib_builder.store.staging import StagedLibrary, is_system_prefix
from jaxlib_builder.system import process
from jaxlib_builder.system.git import revision_of
from jaxlib_builder.targets import cuda
from jaxlib_builder.workspaces.jax import version_checks

USUAL_ROCM = Path("/opt/rocm")

# By variable: the files without which the build fails, and the folders that JAX's rules link to.
_NVIDIA_LAYOUTS = {
    "LOCAL_CUDA_PATH": (("include/cuda.h", "bin/nvcc"), ("lib", "nvvm")),
    "LOCAL_CUDNN_PATH": (("include/cudnn.h",), ("lib",)),
    "LOCAL_NCCL_PATH": (("include/nccl.h",), ("lib",)),
    "LOCAL_NVSHMEM_PATH": (("include/nvshmem.h",), ("lib",)),
    "LOCAL_CCCL_PATH": ((), ()),
}

_REPOSITORY_FILES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel")

_CXX = "#include <cstddef>\n#include <new>\nstd::byte *byte = new (std::nothrow) std::byte;\n"
# With these, the build may find headers that a plain run of the compiler does not.
_MOVES_HEADERS = re.compile(r"sysroot|stdlib|gcc-toolchain|gcc-install-dir|isystem|crosstool", re.I)


def version_stamp_is_valid(request: Request) -> Iterator[Problem]:
    suffix = request.plan.stamp.suffix
    if not any(flags.version_stamp_is_valid(request)) and not _is_version(f"1.0{suffix}"):
        yield Problem(
            f"A version that ends in {suffix!r} is not valid under PEP 440.",
            "Write --wheel_version_suffix or ML_WHEEL_VERSION_SUFFIX as in rc1, .post1 or +local.",
        )


def configs_are_defined(request: Request) -> Iterator[Problem]:
    """Warns of a config in --bazel_options that no rc file defines."""
    for option in request.settings.bazel_options:
        if option.startswith("--config=") and not request.rc.defines(option.partition("=")[2]):
            yield warning(
                f"No rc file seems to define {option}, and Bazel will refuse one that none does.",
                "Check its spelling against the checkout's .bazelrc.",
            )


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return text == text.strip()


def clang_works(request: Request) -> Iterator[Problem]:
    if (clang := programs.local_clang(request)) and not programs.compiles(clang, _CXX):
        yield Problem(
            f"{clang} cannot compile three lines of C++: it finds no C++ standard headers.",
            _how_to_get_headers(clang, request.host.system),
            is_warning=any(map(_MOVES_HEADERS.search, request.settings.bazel_options)),
        )


def helper_programs_are_installed(request: Request) -> Iterator[Problem]:
    if not (request.compiles and request.host.system == "Linux"):
        return
    if not choose.on_path("xxd", request.host):
        yield warning(
            "There is no xxd on PATH, and some of XLA's rules embed files with it.",
            "Install the package xxd (Debian, Ubuntu) or vim-common (Fedora, RHEL).",
        )
    if "CC" in request.variables and not choose.on_path("ar", request.host):
        yield warning(
            "There is no ar on PATH, which Bazel uses beside a local clang.",
            "Install the package binutils.",
        )


def _how_to_get_headers(clang: Path, system: str) -> str:
    if system == "Darwin":
        return "Install them with `xcode-select --install`."
    if system == "Windows":
        return "Install the C++ build tools of Visual Studio."
    # clang takes the headers of the newest GCC that it finds, even if that one has none.
    libgcc = process.ask([str(clang), "-print-libgcc-file-name"]) or ""
    gcc = re.search(r"/([0-9]+)[0-9.]*/libgcc", libgcc)
    package = f"libstdc++-{gcc[1]}-dev" if gcc else "g++, which brings libstdc++-N-dev"
    return f"Install {package} (Debian, Ubuntu) or libstdc++-devel (Fedora, RHEL)."


def cuda_knows_the_architectures(request: Request) -> Iterator[Problem]:
    if not (choice := request.plan.cuda):
        return
    if (
        families := [c for c in choice.capabilities if c.suffix == "f"]
    ) and not choice.is_own_default:
        yield Problem(
            f"JAX's rules reject the family form {gpus.name_capabilities(families, request)}.",
            f"Write sm_{families[0].number} or sm_{families[0].number}a.",
        )


def nvidia_folders_are_complete(request: Request) -> Iterator[Problem]:
    if not request.plan.cuda:
        return
    staged = {str(each.folder) for each in request.plan.staged if isinstance(each, StagedLibrary)}
    for variable, (files, folders) in _NVIDIA_LAYOUTS.items():
        if not (value := request.variables.get(variable)) or value in staged:
            continue
        root = request.plan.workspace / value
        name = "--cuda_path" if root == request.settings.cuda_path else variable
        if fault := _what_is_missing(root, files):
            advice = f"Name a whole installation, or leave {name} out to have Bazel download one."
            yield Problem(f"{name} names {root}, which {fault}.", advice)
        elif is_system_prefix(root):
            yield Problem(
                f"{name} names {root}, whose include folder would hide the compiler's headers.",
                "Name a folder whose include, lib and bin link to that library's files alone.",
            )
        elif missing := [folder for folder in folders if not (root / folder).is_dir()]:
            yield warning(
                f"{name} names {root}, which has no {' and no '.join(missing)} folder.",
                "JAX's rules look there alone. Add a symbolic link, as from lib to lib64.",
            )
    yield from _toolkit_is_the_chosen_major(request)


def rocm_folder_is_complete(request: Request) -> Iterator[Problem]:
    if not request.plan.rocm:
        return
    named = _rocm_folder_named(request)
    # Recent rules can download a ROCm, when variables with this prefix say which.
    if not named and any(name.startswith("ROCM_DISTRO") for name in request.variables):
        return
    root = named or USUAL_ROCM
    if fault := _what_is_missing(root, ("include/hip/hip_runtime.h",)):
        source = "--rocm_path" if request.settings.rocm_path else "ROCM_PATH"
        yield Problem(
            f"{f'{source} names' if named else 'ROCm is looked for in'} {root}, which {fault}.",
            "Install ROCm with its development packages, or name it with --rocm_path.",
            is_warning=not named,
        )


def compiler_knows_the_amd_targets(request: Request) -> Iterator[Problem]:
    if not (choice := request.plan.rocm):
        return
    clang = request.plan.clang
    if rocms_clang := _clang_of_rocm(request):
        if unknown := _rejected_by(rocms_clang, choice.targets):
            yield Problem(
                f"{rocms_clang} cannot compile for {gpus.name_amd_targets(unknown, request)}.",
                f"{gpus.CHOOSE_AMD_TARGETS}, or another ROCm with --rocm_path.",
            )
    elif clang and clang.major:
        # JAX's default list suits its own ROCm, which its rules can download, compiler and all.
        is_sure = request.settings.rocm_amdgpu_targets and (
            _rocm_folder_named(request) or clang.path
        )
        for problem in gpus.targets_beyond_clang(request, clang.major, ", or another --clang_path"):
            yield replace(problem, is_warning=not is_sure)
        # The clang may be AMD's, which is ahead of the table.
        yield from (
            replace(p, is_warning=True) for p in gpus.unlisted_targets(request, clang.major)
        )


def _clang_of_rocm(request: Request) -> Path | None:
    """Returns the clang that hipcc runs, with which JAX's rules compile device code."""
    root = _rocm_folder_named(request) or USUAL_ROCM
    return next(
        filter(probes.is_program, (root / "llvm/bin/clang", root / "lib/llvm/bin/clang")), None
    )


def _rejected_by(clang: Path, targets: Sequence[str]) -> list[str]:
    def accepts(*some: str) -> bool:
        command = [str(clang), "-x", "hip", "-nogpuinc", "-nogpulib", "-fdriver-only", "-c", "-"]
        return process.ask([*command, *(f"--offload-arch={each}" for each in some)]) is not None

    # A compiler that rejects even the bare command says nothing about targets.
    if accepts(*targets) or not accepts():
        return []
    return [each for each in targets if not accepts(each)]


def _rocm_folder_named(request: Request) -> Path | None:
    named = request.settings.rocm_path or request.variables.get("ROCM_PATH")
    planned = request.plan.rocm and request.plan.rocm.path
    return planned or (request.plan.workspace / named if named else None)


def _toolkit_is_the_chosen_major(request: Request) -> Iterator[Problem]:
    choice = request.plan.cuda
    if not (choice and choice.version and choice.local_toolkit):
        return
    release = cuda.release_of_toolkit(choice.local_toolkit)
    if release and (major := release.partition(".")[0]) != choice.version.partition(".")[0]:
        releases = dict.fromkeys(map(cuda.release_of, choice.accepted_versions or ()))
        yield Problem(
            f"{choice.local_toolkit} holds CUDA {release}, and the build is set up for "
            f"{choice.version}.",
            f"Pass --cuda_version={release} or --cuda_major_version={major}."
            if release in releases
            else f"Name a toolkit that this checkout accepts: CUDA {' '.join(releases)}.",
        )


def _what_is_missing(root: Path, files: Sequence[str]) -> str | None:
    """Returns the end of a sentence that begins with `root`, or None if nothing is wrong."""
    if not root.is_dir():
        return "is a broken link" if root.is_symlink() else "is not a folder"
    missing = [
        f"{name} (a broken link)" if os.path.lexists(root / name) else name
        for name in files
        if not (root / name).exists()
    ]
    return f"lacks {' and '.join(missing)}" if missing else None


def local_xla_is_the_pinned_one(request: Request) -> Iterator[Problem]:
    if not (xla := request.plan.xla) or not (folder := xla.path):
        return
    source = "--local_xla_path" if request.settings.local_xla_path else "The XLA override"
    advice = "Name the top folder of a clone of openxla/xla."
    if not folder.is_dir():
        yield Problem(f"{source} names {folder}, which is not a folder.", advice)
        return
    pinned, revision = xla.pinned, revision_of(folder)
    if not any((folder / name).is_file() for name in _REPOSITORY_FILES):
        yield Problem(
            f"{source} names {folder}, which has no WORKSPACE or MODULE.bazel file.",
            advice,
            is_warning=bool(revision),
        )
    if pinned and revision and not revision.startswith(pinned):
        yield warning(
            f"The local XLA in {folder} is at {revision}, and this checkout pins {pinned}.",
            f"If the build fails, run `git checkout {pinned[:12]}` there.",
        )


CHECKS: tuple[Check, ...] = (
    version_stamp_is_valid,
    configs_are_defined,
    clang_works,
    helper_programs_are_installed,
    version_checks.cuda_version_exists,
    version_checks.library_versions_exist,
    version_checks.versions_have_no_known_fault,
    cuda_knows_the_architectures,
    version_checks.clang_suits_cuda,
    nvidia_folders_are_complete,
    rocm_folder_is_complete,
    compiler_knows_the_amd_targets,
    local_xla_is_the_pinned_one,
)
