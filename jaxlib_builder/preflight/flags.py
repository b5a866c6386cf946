"""Flags that are malformed, or that the other flags leave without effect."""

import re
from collections.abc import Iterator
from datetime import date
from typing import get_args

from packaging.version import InvalidVersion, Version

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.settings.model import SETTINGS, WheelType
from jaxlib_builder.settings.stamp import Stamp

_ACCELERATOR_FLAGS = {
    "CUDA": (
        *("cuda_version", "cuda_major_version", "cuda_compute_capabilities", "cuda_path"),
        *("build_cuda_with_clang", "cudnn_version", "nccl_version"),
    ),
    "ROCm": ("rocm_path", "rocm_version", "rocm_amdgpu_targets"),
    "oneAPI": ("oneapi_version", "oneapi_intelgpu_targets"),
}

# The types of stamp that use each of these flags.
_STAMP_FLAGS = {
    "wheel_build_date": ("nightly", "custom"),
    "wheel_git_hash": ("custom",),
    "wheel_version_suffix": ("release", "custom"),
}


def version_stamp_is_valid(request: Request) -> Iterator[Problem]:
    stamp = request.plan.stamp
    if stamp.type not in ("", *get_args(WheelType)):
        yield Problem(
            f"ML_WHEEL_TYPE={stamp.type!r} is not a type of wheel.",
            f"Choose from {', '.join(get_args(WheelType))}, with --wheel_type.",
        )
    if stamp.type == "nightly" and not stamp.date:
        yield Problem(
            "ML_WHEEL_TYPE=nightly needs ML_WHEEL_BUILD_DATE.",
            "Give the date, or pass --wheel_type=nightly, which takes today's.",
        )
    if stamp.date and not _is_date(stamp.date):
        yield Problem(
            f"The build date {stamp.date!r} is not a date.",
            "Write --wheel_build_date or ML_WHEEL_BUILD_DATE as in 2025-01-07 or 20250107.",
        )
    elif stamp.git_hash and not re.fullmatch(r"[0-9a-fA-F]+", stamp.git_hash):
        yield Problem(
            f"The git hash {stamp.git_hash!r} is not hexadecimal.",
            "Give --wheel_git_hash or ML_WHEEL_GIT_HASH what `git rev-parse HEAD` prints.",
        )
    elif _lengthens_a_number(stamp):
        yield Problem(
            f"The suffix {stamp.custom_suffix!r} would become part of the version's last number.",
            "Write --wheel_version_suffix or ML_WHEEL_VERSION_SUFFIX as in .post1, rc1 or +1.",
        )
    # A kernel workspace's plan has tried the stamp on the project's own version.
    elif request.is_jax and not _is_version(f"1.0{stamp.suffix}"):
        yield Problem(
            f"A version that ends in {stamp.suffix!r} is not valid under PEP 440.",
            "Write --wheel_version_suffix or ML_WHEEL_VERSION_SUFFIX as in rc1, .post1 or +local.",
        )


def flags_have_an_effect(request: Request) -> Iterator[Problem]:
    """Only those on the command line: a settings file serves many builds."""
    settings = request.settings

    def is_given(name: str) -> bool:
        is_set = getattr(settings, name) != SETTINGS[name].default
        # A kernel workspace's plan speaks of those that are for JAX.
        is_ours = request.is_jax or not SETTINGS[name].about.jax_only
        return is_set and is_ours and settings.source_of(name) == "flag"

    wanted = " ".join([*settings.wheels, "cuda" * settings.keep_cuda_options])
    for accelerator, names in _ACCELERATOR_FLAGS.items():
        given = [f"--{name}" for name in names if is_given(name)]
        if given and accelerator.lower() not in wanted:
            keep = ", or pass --keep_cuda_options" if accelerator == "CUDA" else ""
            yield warning(
                f"{', '.join(given)} {'have' if given[1:] else 'has'} no effect, "
                f"because no {accelerator} wheel is being built.",
                f"Add jax-{accelerator.lower()}-plugin to --wheels{keep}.",
            )
    for name, types in _STAMP_FLAGS.items():
        if is_given(name) and request.plan.stamp.type not in types:
            # A kernel project's wheel with no stamp would pass for the release itself.
            looks_final = not (request.is_jax or request.plan.stamp.type)
            yield Problem(
                f"--{name} has no effect on this type of wheel.",
                f"Pass --wheel_type={' or '.join(types)}.",
                is_warning=not looks_final,
            )


def configs_are_defined(request: Request) -> Iterator[Problem]:
    """Those in --bazel_options. A kernel workspace's may be in rules that are not yet in place."""
    for option in request.settings.bazel_options if request.is_jax else ():
        if option.startswith("--config=") and not request.rc.defines(option.partition("=")[2]):
            yield warning(
                f"No rc file seems to define {option}, and Bazel will refuse one that none does.",
                "Check its spelling against the checkout's .bazelrc.",
            )


def no_rc_file_overrides_the_flags(request: Request) -> Iterator[Problem]:
    """A line wins over ours if Bazel reads it later, or if it is `build` and ours is `common`."""
    for plan in request.plans:
        names = rc_files_read(plan.launcher, request.host.environment)
        rc = RcFiles(plan.workspace, *names, ours=plan.options)
        asked, final = list(rc.expand(plan.options.shared)), rc.in_effect()
        for name in (o.split("=")[1] for o in plan.options.shared if o.startswith("--repo_env=")):
            mine, theirs = (last_value(options, f"repo_env={name}") for options in (asked, final))
            if rc.imports_ours and theirs != mine:
                yield Problem(
                    f"An rc file sets {name}={theirs}, and this build is for {mine}.",
                    "Remove that line from .bazelrc, a file that it imports or ~/.bazelrc, or ask "
                    "for the same value.",
                )


def _lengthens_a_number(stamp: Stamp) -> bool:
    """JAX's rules drop dashes, so the suffix -1 would turn 0.9.1 into 0.9.11."""
    follows_a_number = stamp.type == "release" or (stamp.type == "custom" and not stamp.git_hash)
    return follows_a_number and stamp.custom_suffix.lstrip("-")[:1].isdigit()


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return "W" not in text  # A week's number has no place in a version.


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return text == text.strip()
