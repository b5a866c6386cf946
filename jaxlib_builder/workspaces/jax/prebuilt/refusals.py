"""Refuses what was asked for and could only take effect in the parts that are reused."""

import re
import shlex
from collections.abc import Iterator, Sequence

from jaxlib_builder.bazel.sanitizers import sanitizer_options
from jaxlib_builder.errors import Problem
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.system.secrets import without_secrets
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt.base import Base
from jaxlib_builder.workspaces.jax.prebuilt.supplies import PACKAGES

_ONLY_FOR_XLA = (
    "config",
    "cudnn_version",
    "disable_mkl_dnn",
    "disable_nccl",
    "local_xla_path",
    "nccl_version",
    "target_cpu",
)
_STAMP = ("wheel_type", "wheel_build_date", "wheel_git_hash")
# Options that choose among JAX's configs, or that only its rules and XLA's would read.
_FOR_JAXS_RULES = re.compile(
    r"--(config|define|override_module|override_repository|repo_env)=|--(no)?(//|@(?!jaxlib_builder))"
)
_OTHER_XLA = re.compile(r"--override_(module|repository)=xla=")
_MOST_FILES_NAMED = 12


def full_build_advice(settings: Settings) -> str:
    """Returns a sentence with the command that builds the same wheels whole."""
    wheels = dict.fromkeys([*settings.wheels, *[CUDA.pjrt] * (CUDA.plugin in settings.wheels)])
    words = ["jaxlib-builder", "build", f"--wheels={','.join(wheels)}"]
    for name in (each for each in SETTINGS if each not in ("prebuilt_xla", "wheels")):
        if settings.source_of(name) == "flag" and (value := getattr(settings, name)):
            values = value if isinstance(value, tuple) else [value]
            words += (f"--{name}" if each is True else f"--{name}={each}" for each in values)
    if settings.source_of("prebuilt_xla") != "flag":
        words.append("--prebuilt_xla=false")
    return f"Build XLA too, which takes hours: {shlex.join(map(without_secrets, words))}"


def request_problems(checkout: Checkout, settings: Settings, host: Host) -> Iterator[Problem]:
    if others := [each for each in settings.wheels if each not in PACKAGES]:
        yield Problem(
            f"--prebuilt_xla builds {' and '.join(PACKAGES)}, and not {', '.join(others)}.",
            f"Leave that out: pip installs the {CUDA.pjrt} and the jax that fit the base.",
        )
    if not settings.wheels:
        yield Problem("--wheels is empty.", f"--prebuilt_xla builds {' and '.join(PACKAGES)}.")
    if refused := list(_options_for_xla(checkout, settings, host)):
        yield Problem(
            f"{', '.join(refused)} could only take effect in XLA, which --prebuilt_xla reuses.",
            f"Leave that out, or else: {full_build_advice(settings)}",
        )
    if stamps := given(settings, _STAMP):
        yield Problem(
            f"{', '.join(stamps)} cannot be followed: pip needs the base's version to match "
            "these wheels with the others.",
            "Leave that out. --wheel_version_suffix adds to the local part of the version.",
        )


def lost_changes(base: Base, paths: Sequence[str], reasons: Sequence[str], advice: str) -> Problem:
    shown = [*paths[:_MOST_FILES_NAMED], *reasons]
    if (more := len(paths) - _MOST_FILES_NAMED) > 0:
        shown.insert(_MOST_FILES_NAMED, f"and {more} more")
    heading = (
        f"This checkout differs from {base.title} (commit {base.revision[:9]}) in what went into "
        "the parts that --prebuilt_xla would reuse:"
    )
    nearer = "Or name the wheels of a nearer commit, such as a nightly, with --prebuilt_xla=DIR."
    return Problem("\n  ".join([heading, *shown]), f"{advice}\n{nearer}")


def _options_for_xla(checkout: Checkout, settings: Settings, host: Host) -> Iterator[str]:
    yield from given(settings, _ONLY_FOR_XLA)
    if settings.target_cpu_features == "default":  # The base needs AVX all the same.
        yield "--target_cpu_features=default"
    if host.environment.get("JAXCI_XLA_GIT_DIR"):
        yield "JAXCI_XLA_GIT_DIR"
    options = settings.bazel_options
    for option in (*filter(_FOR_JAXS_RULES.match, options), *sanitizer_options(options)):
        yield f"--bazel_options={without_secrets(option)}"
    for option in filter(_OTHER_XLA.match, checkout.rc.in_effect()):
        yield f"{option}, in an rc file,"


def given(settings: Settings, names: Sequence[str]) -> list[str]:
    return [f"--{name}" for name in names if getattr(settings, name) != SETTINGS[name].default]
