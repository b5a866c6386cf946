"""The Bazel invocations of a build."""

from collections.abc import Iterator, Sequence

from jaxlib_builder.plan import Command, PlannedWheel
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.system.git import revision_of
from jaxlib_builder.workspaces.jax.accelerator_options import cuda_major, rocm_version
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.machine_options import wheel_cpu
from jaxlib_builder.workspaces.jax.targets import PURE_WHEEL


def commands_for(
    wheels: Sequence[PlannedWheel], checkout: Checkout, settings: Settings, host: Host, stamp: Stamp
) -> Iterator[Command]:
    # First, so that Bazel is left with the analysis of the native wheels.
    for pure in (wheel for wheel in wheels if wheel.selector == PURE_WHEEL):
        options = ("--//jax:build_jaxlib=false",) if checkout.has_hermetic_clang else ()
        yield Command("build", tuple(filter(None, (pure.target, pure.sdist_target))), options)
    if native := tuple(wheel.target for wheel in wheels if wheel.selector != PURE_WHEEL):
        yield Command("build", tuple(dict.fromkeys(native)))
    if written_by_programs := [wheel for wheel in wheels if wheel.tool_output]:
        commit = f"--jaxlib_git_hash={revision_of(checkout.root) or ''}"
        environment = _stamp_variables(checkout, stamp)
        for wheel in written_by_programs:
            arguments = (*_arguments(wheel, checkout, settings, host), commit)
            yield Command("run", (wheel.target,), (), arguments, environment)


def _arguments(
    wheel: PlannedWheel, checkout: Checkout, settings: Settings, host: Host
) -> Iterator[str]:
    if settings.editable:
        yield "--editable"
    # Never the user's folder: an editable build begins by deleting this one.
    yield f"--output_path={wheel.tool_output}"
    yield f"--cpu={wheel_cpu(settings, host)}"
    if "cuda" in wheel.selector:
        yield from ("--enable-cuda=True", f"--platform_version={cuda_major(checkout, settings)}")
    if "rocm" in wheel.selector:
        yield from ("--enable-rocm=True", f"--platform_version={rocm_version(checkout, settings)}")


def takes_any_suffix(checkout: Checkout) -> bool:
    return "WHEEL_VERSION_SUFFIX" in checkout.text("jax/version.py")


def _stamp_variables(checkout: Checkout, stamp: Stamp) -> dict[str, str]:
    """The wheel programs take their version from the environment, not from ML_WHEEL_*."""
    if stamp.suffix and takes_any_suffix(checkout):
        return {"WHEEL_VERSION_SUFFIX": stamp.suffix}
    ending = stamp.custom_suffix.lstrip(".+")  # JAX puts it after the commit and a dot.
    variables = {
        "release": {"JAX_RELEASE": "1"},
        "nightly": {"JAX_NIGHTLY": "1"},
        "custom": {"JAX_CUSTOM_VERSION_SUFFIX": ending} if ending else {},
    }
    return variables.get(stamp.type, {})
