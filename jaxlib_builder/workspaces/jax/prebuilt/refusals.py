"""Refuses what was asked for and could only take effect in the parts that are reused."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.sanitizers import sanitizer_options
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import SETTINGS, Settings
from jaxlib_builder.system.secrets import without_secrets
from jaxlib_builder.targets.accelerator import CUDA
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.prebuilt.base import Base
from jaxlib_builder.workspaces.jax.prebuilt.supplies import PACKAGES
from jaxlib_builder.workspaces.jax.refusals import asks_for_no_debug_symbols

_ONLY_FOR_XLA = (
    "cudnn_version",
    "disable_mkl_dnn",
    "disable_nccl",
    "local_xla_path",
    "nccl_version",
    "target_cpu",
)
_USERS_RC = ".bazelrc.user"

_STAMP = ("wheel_type", "wheel_build_date", "wheel_git_hash")
# Options that only JAX's rules or XLA's would read.
_FOR_JAXS_RULES = re.compile(
    r"--(define|override_module|override_repository|per_file_copt=\^?(@xla|external|xla))\b"
    r"|--(action|repo)_env=(HERMETIC|LOCAL|ML_WHEEL|TF)_|--(no)?(//|@(?!jaxlib_builder))"
)
_COMPILER_OPTION = re.compile(r"--(\w*copt|cxxopt|linkopt|compilation_mode|features)\b|-c$")
_MOST_FILES_NAMED = 12


def users_rc_files(checkout: Checkout, settings: Settings, host: Host) -> RcFiles:
    """Returns the rc files that count over a prebuilt XLA: all but the checkout's own."""
    names = rc_files_read(settings.bazel_startup_options, host.environment)
    return RcFiles(checkout.root, *(_USERS_RC if name == ".bazelrc" else name for name in names))


def note_on_reach(settings: Settings, rc: RcFiles) -> Iterator[str]:
    """Yields a note if some choices reach the compiled modules, and not the rest."""
    names = ("clang_path", "cuda_compute_capabilities", "cuda_version", "target_cpu_features")
    options = filter(_COMPILER_OPTION.match, rc.in_effect(settings.bazel_options))
    if flags := dict.fromkeys([*_given(settings, names), *(o.partition("=")[0] for o in options)]):
        yield f"Only the compiled modules follow {', '.join(flags)}. XLA stays as the base has it."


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
    return f"To build XLA too, which takes hours, run: {shlex.join(map(without_secrets, words))}"


def request_problems(checkout: Checkout, settings: Settings, host: Host) -> Iterator[Problem]:
    if others := [each for each in settings.wheels if each not in PACKAGES]:
        yield Problem(
            f"--prebuilt_xla builds {' and '.join(PACKAGES)}, and not {', '.join(others)}.",
            f"Leave that out: pip installs the {CUDA.pjrt} and the jax that fit the base.",
        )
    yield from asks_for_no_debug_symbols(settings)
    if not settings.wheels:
        yield Problem("--wheels is empty.", f"--prebuilt_xla builds {' and '.join(PACKAGES)}.")
    if refused := list(_options_for_xla(checkout, settings, host)):
        yield Problem(
            f"{', '.join(refused)} could only take effect in XLA, which --prebuilt_xla reuses.",
            f"Leave that out.\n{full_build_advice(settings)}",
        )
    if stamps := _given(settings, _STAMP):
        yield Problem(
            f"{', '.join(stamps)} cannot be followed: pip needs the base's version to match "
            "these wheels with the others.",
            "Leave that out. --wheel_version_suffix adds to the local part of the version.",
        )


def lost_changes(base: Base, paths: Sequence[str], reasons: Iterable[str], advice: str) -> Problem:
    more = len(paths) - _MOST_FILES_NAMED
    named = ", ".join(paths[:_MOST_FILES_NAMED]) + f" and {more} more" * (more > 0)
    message = (
        f"This checkout differs from {base.title} (commit {base.revision[:9]}) in what went into "
        f"parts that --prebuilt_xla would reuse: {named}."
    )
    nearer = "Or name the wheels of a nearer commit, such as a nightly, with --prebuilt_xla=DIR."
    return Problem(" ".join([message, *reasons]), f"{advice}\n{nearer}")


def _options_for_xla(checkout: Checkout, settings: Settings, host: Host) -> Iterator[str]:
    yield from _given(settings, _ONLY_FOR_XLA)
    if settings.target_cpu_features == "default":  # The base needs AVX all the same.
        yield "--target_cpu_features=default"
    if host.environment.get("JAXCI_XLA_GIT_DIR"):
        yield "JAXCI_XLA_GIT_DIR"
    rc = users_rc_files(checkout, settings, host)
    configs = sorted(rc.configs_in_effect(settings.bazel_options))
    options = rc.in_effect(settings.bazel_options)
    for option in (
        *(f"--config={name}" for name in configs if not rc.defines(name)),
        *filter(_FOR_JAXS_RULES.match, options),
        *sanitizer_options(options),
    ):
        yield without_secrets(option) + " in an rc file" * (option not in settings.bazel_options)


def _given(settings: Settings, names: Sequence[str]) -> list[str]:
    return [f"--{name}" for name in names if getattr(settings, name) != SETTINGS[name].default]
