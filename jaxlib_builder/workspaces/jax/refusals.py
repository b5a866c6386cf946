"""Finds, while planning, what a checkout cannot do of what was asked."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.targets.platform import PLATFORMS
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.options import named_platform, wheel_cpu
from jaxlib_builder.workspaces.jax.targets import takes_any_suffix

_OLDEST = Version("0.4.38")
_USE_ITS_SCRIPT = "Check out a later release, or use this one's own `python build/build.py`."


def refuse_unless_understood(checkout: Checkout) -> None:
    needed = {
        ".bazelrc": (checkout.root / ".bazelrc").is_file(),
        "jaxlib/tools/BUILD.bazel": checkout.graph.build_file("jaxlib/tools").is_file(),
    }
    missing = [name for name, is_there in needed.items() if not is_there]
    if checkout.version and checkout.version < _OLDEST:
        configs = ("clang", "build_cuda_with_nvcc", "mkl_aarch64_threadpool")
        missing += [f"--config={name}" for name in configs if not checkout.rc.defines(name)]
        lacking = f" It has no {', '.join(missing)}." if missing else ""
        raise RefusedError(
            f"{checkout.root} is JAX {checkout.version}, which is too old: "
            f"{_OLDEST} or later is needed.{lacking}",
            _USE_ITS_SCRIPT,
        )
    if missing:
        raise RefusedError(
            f"{checkout.root} is a JAX checkout, but has no {' and no '.join(missing)}.",
            "Restore what is missing; a sparse checkout or an sdist is not enough.",
        )


def python_has_a_lock(checkout: Checkout, python_version: str) -> Iterator[Problem]:
    if python_version not in checkout.python_versions:
        name = f"build/requirements_lock_{python_version.replace('.', '_').replace('-', '_')}.txt"
        yield Problem(
            f"This checkout has no lock file for Python {python_version} ({name}), "
            f"only for {', '.join(checkout.python_versions) or 'none'}.",
            f"Choose one, as in --python_version={next(iter(checkout.python_versions), 'X.Y')}. "
            "Bazel fetches it.",
        )


def configs_are_defined(rc: RcFiles, options: Sequence[str]) -> Iterator[Problem]:
    for option in options:
        if option.startswith("--config=") and not rc.defines(option.removeprefix("--config=")):
            yield Problem(
                f"This build needs {option}, which the checkout's .bazelrc does not define.",
                "Check the wheels and versions asked for against what this checkout supports.",
            )


def asks_for_no_debug_symbols(settings: Settings) -> Iterator[Problem]:
    if settings.debug_symbols:
        yield Problem(
            "--debug_symbols is for kernel projects: in a JAX checkout it cannot write the symbols "
            "beside the wheels.",
            "Leave it out. To keep them inside, pass --bazel_options=--copt=-g and "
            "--bazel_options=--strip=never.",
        )


def has_one_vendor(settings: Settings) -> Iterator[Problem]:
    if len(names := [vendor.title for vendor in settings.vendors]) > 1:
        yield Problem(
            f"JAX cannot build for {' and '.join(names)} at the same time.",
            "Build each one's wheels in a run of its own.",
        )


def stamp_can_be_given(checkout: Checkout, stamp: Stamp, settings: Settings) -> Iterator[Problem]:
    """Refuses a suffix that the checkout's wheel programs would leave out."""
    if stamp.type == "release" and stamp.suffix and not takes_any_suffix(checkout):
        yield Problem(
            f"This checkout cannot add {stamp.suffix} to a release's version, so the wheels would "
            "pass for the release itself.",
            "Add it to _version in jax/version.py instead.",
            is_warning=settings.skip_checks,
        )


def stamp_is_in_normal_form(variables: Mapping[str, str]) -> Iterator[Problem]:
    """Refuses a stamp from an rc file or the environment that JAX's wheel rule would fail on."""
    stamp = Stamp.in_variables(variables)
    if (normal := stamp.normalised()) != stamp:
        yield Problem(
            f"ML_WHEEL_* in the environment or an rc file ends the version in {stamp.suffix!r}, "
            "which JAX's wheel rule fails on in its last action.",
            f"Write it so that it gives {normal.suffix!r}, or pass it as flags: "
            f"--wheel_type={stamp.type} and --wheel_version_suffix.",
        )


def new_rule_flag_has_an_effect(
    checkout: Checkout, settings: Settings, *, run: bool
) -> Iterator[Problem]:
    if settings.use_new_wheel_build_rule and (run or checkout.has_hermetic_clang):
        reason = "has no wheel rules" if run else "always uses its wheel rules"
        message = f"--use_new_wheel_build_rule is deprecated, and this checkout {reason}."
        yield Problem(message, "Leave it out.", is_warning=True)


def cpu_can_be_built_for(settings: Settings, host: Host) -> Iterator[Problem]:
    names = {each.bazel_cpu for each in PLATFORMS}
    names |= {each.machine for each in PLATFORMS if each.system == "Linux"}
    if settings.target_cpu and not (settings.target_cpu in names or named_platform(settings, host)):
        yield Problem(
            f"--target_cpu={settings.target_cpu} is not a CPU that JAX builds for.",
            f"Choose from {', '.join(sorted(names))}.",
        )
    if settings.target_cpu_features != "native":
        return
    if wheel_cpu(settings, host) != host.machine:
        yield Problem(
            f"--target_cpu_features=native describes this CPU, not {settings.target_cpu}.",
            "Use --target_cpu_features=release when cross-compiling.",
        )
    elif host.system == "Windows":
        yield Problem(
            "--target_cpu_features=native has no effect on Windows.",
            "Use --target_cpu_features=release for AVX.",
            is_warning=True,
        )
