"""Flags that are malformed, or that the other flags leave without effect."""

import re
from collections.abc import Iterator
from datetime import date
from typing import get_args

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.settings.model import SETTINGS, WheelType
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.targets.accelerator import CUDA, VENDORS

# The types of stamp that use each of these flags.
_STAMP_FLAGS = {
    "wheel_build_date": ("nightly", "custom"),
    "wheel_git_hash": ("custom",),
    "wheel_version_suffix": ("release", "custom"),
}

# A package's revision may follow, as in NCCL's 2.27.7-1.
_VERSION = r"[0-9]{1,5}(\.[0-9]{1,4}){0,3}(-[0-9]{1,3})?"
# The form of each flag and variable that holds a version, with an example. Planning reads
# --cuda_version and --python_version, and refuses them itself.
_VERSION_FLAGS = {
    "cuda_major_version": ("[0-9]{2}", "12"),
    "cudnn_version": (_VERSION, "9.8.0"),
    "nccl_version": (_VERSION, "2.27.7"),
    "rocm_version": (_VERSION, "6.4"),
    "oneapi_version": (_VERSION, "2025.1"),
}
_VERSION_VARIABLES = {
    "HERMETIC_CUDA_VERSION": "12.9.1",
    "HERMETIC_CUDA_UMD_VERSION": "13.0.0",
    "HERMETIC_CUDNN_VERSION": "9.8.0",
    "HERMETIC_NCCL_VERSION": "2.27.7",
    "HERMETIC_NVSHMEM_VERSION": "3.3.9",
    "ONEAPI_VERSION": "2025.1",
}


def versions_are_well_formed(request: Request) -> Iterator[Problem]:
    settings = request.settings
    given = [(f"--{name}", getattr(settings, name), *row) for name, row in _VERSION_FLAGS.items()]
    for name, example in _VERSION_VARIABLES.items():
        given.append(
            (name, last_value(settings.bazel_options, f"repo_env={name}"), _VERSION, example)
        )
    for name, value, form, example in given:
        if value and not re.fullmatch(form, value):
            yield Problem(f"{name}={value!r} is not a version.", f"Write it as in {example}.")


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


def flags_have_an_effect(request: Request) -> Iterator[Problem]:
    """Warns of command-line flags that have no effect. Settings files are not checked."""
    settings = request.settings

    def is_given(name: str) -> bool:
        is_set = getattr(settings, name) != SETTINGS[name].default
        # The plan has already warned of those that this kind of workspace never uses.
        is_used = name not in request.plan.kind.unused_settings
        return is_set and is_used and settings.source_of(name) == "flag"

    for vendor in (each for each in VENDORS if each not in settings.vendors):
        names = (name for name, setting in SETTINGS.items() if setting.about.vendor == vendor)
        if given := [f"--{name}" for name in names if is_given(name)]:
            keep = ", or pass --keep_cuda_options" if vendor == CUDA else ""
            yield warning(
                f"{', '.join(given)} {'have' if given[1:] else 'has'} no effect, "
                f"because no {vendor.title} wheel is being built.",
                f"Add {vendor.plugin} to --wheels{keep}.",
            )
    for name, types in _STAMP_FLAGS.items():
        if is_given(name) and request.plan.stamp.type not in types:
            # A wheel with no stamp would pass for the release itself.
            looks_final = not (request.plan.kind.stamps_by_default or request.plan.stamp.type)
            yield Problem(
                f"--{name} has no effect on this type of wheel.",
                f"Pass --wheel_type={' or '.join(types)}.",
                is_warning=not looks_final,
            )


def no_rc_file_overrides_the_flags(request: Request) -> Iterator[Problem]:
    """Refuses an rc line that would win over one of the plan's repository variables."""
    for plan in request.plans:
        names = rc_files_read(plan.launcher, request.host.environment)
        rc = RcFiles(plan.bazel_workspace, *names, ours=plan.options)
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
    """Says whether the suffix would run into the version, as -1 turns 0.9.1 into 0.9.11."""
    follows_a_number = stamp.type == "release" or (stamp.type == "custom" and not stamp.git_hash)
    return follows_a_number and stamp.custom_suffix.lstrip("-")[:1].isdigit()


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return "W" not in text  # A week's number has no place in a version.
