"""Which Bazel target makes each wheel, and the commands that build them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxlib_builder.errors import Problem, did_you_mean
from jaxlib_builder.plan import Command, CudaChoice, PlannedWheel, RocmChoice, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.system.git import revision_of
from jaxlib_builder.targets.accelerator import CUDA, ROCM, vendor_of_wheel
from jaxlib_builder.targets.cuda import DEFAULT_RELEASES, gpu_code_of
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.rocm import processor_of
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.options import cuda_major, rocm_version, wheel_cpu

_PURE_WHEEL = "jax"
_SOURCE_PACKAGE = "//:jax_source_package"
_TOOLS = "//jaxlib/tools:"

# Wheel rules, for `bazel build`. Older checkouts leave the CUDA version out of the name.
_RULES = {
    _PURE_WHEEL: "//:jax_wheel",
    "jaxlib": _TOOLS + "jaxlib_wheel",
    "jax-cuda-plugin": _TOOLS + "jax_cuda{major}_plugin_wheel",
    "jax-cuda-pjrt": _TOOLS + "jax_cuda{major}_pjrt_wheel",
    "jax-rocm-plugin": _TOOLS + "jax_rocm_plugin_wheel",
    "jax-rocm-pjrt": _TOOLS + "jax_rocm_pjrt_wheel",
    "jax-oneapi-plugin": _TOOLS + "jax_oneapi_plugin_wheel",
    "jax-oneapi-pjrt": _TOOLS + "jax_oneapi_pjrt_wheel",
    "mosaic-gpu-cuda": _TOOLS + "mosaic_gpu_wheel_cuda{major}",
}
# Programs that write a wheel, for `bazel run`.
_PROGRAMS = {
    "jaxlib": _TOOLS + "build_wheel",
    "jax-cuda-plugin": _TOOLS + "build_gpu_kernels_wheel",
    "jax-cuda-pjrt": _TOOLS + "build_gpu_plugin_wheel",
    "jax-rocm-plugin": _TOOLS + "build_gpu_kernels_wheel",
    "jax-rocm-pjrt": _TOOLS + "build_gpu_plugin_wheel",
}


class Targets:
    """The wheels that a checkout can build under some settings."""

    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        self._checkout = checkout
        self._settings = settings
        self._cuda_major = cuda_major(checkout, settings)
        by_rules = settings.use_new_wheel_build_rule and checkout.first_target(_RULES[_PURE_WHEEL])
        self.are_programs = not (checkout.has_hermetic_clang or by_rules)
        self.available = {
            selector: label
            for selector in _RULES
            if (label := checkout.first_target(*self._candidates(selector)))
        }

    def wheels(
        self, host: Host, cuda: CudaChoice | None, rocm: RocmChoice | None
    ) -> tuple[PlannedWheel, ...]:
        cuda_code = gpu_code_of(cuda.capabilities if cuda else ())
        code = {
            CUDA.plugin: cuda_code,
            CUDA.pjrt: cuda_code,
            ROCM.plugin: GpuCode.of(gfx=map(processor_of, rocm.targets if rocm else ())),
        }
        return tuple(
            self._wheel(selector, host, code.get(selector, GpuCode()))
            for selector in self._settings.wheels
            if selector in self.available
        )

    def problems(self) -> Iterator[Problem]:
        advice = f"This checkout builds {', '.join(self.available) or 'no wheel that is known'}."
        if not self._settings.wheels:
            yield Problem("--wheels is empty.", advice)
        for selector in self._settings.wheels:
            if selector not in _RULES:
                hint = did_you_mean(selector, self.available)
                yield Problem(f"There is no wheel named {selector!r}.{hint}", advice)
            elif selector not in self.available:
                label = self._candidates(selector)[0]
                yield Problem(f"{selector} needs {label}, which this checkout lacks.", advice)

    def _is_program(self, selector: str) -> bool:
        return self.are_programs and selector in _PROGRAMS

    def _candidates(self, selector: str) -> list[str]:
        """Returns the labels that would make a wheel, the likeliest first."""
        if self._is_program(selector):
            return [_PROGRAMS[selector]]
        label = _RULES[selector] + "_editable" * self._settings.editable
        # With no version in its name, a target is for CUDA 12.
        majors = ("12", "") if self._cuda_major == "12" else (self._cuda_major,)
        return [label.format(major=major) for major in majors]

    def _wheel(self, selector: str, host: Host, gpu_code: GpuCode) -> PlannedWheel:
        editable, is_program = self._settings.editable, self._is_program(selector)
        # The names that build.py gives these folders.
        package = selector.replace("cuda", f"cuda{self._cuda_major}").replace("-", "_")
        folder = selector if is_program else package
        scratch = state_dir_of(self._checkout.root, host) / "wheel-programs"
        has_sdist = selector == _PURE_WHEEL and not editable
        return PlannedWheel(
            selector,
            self.available[selector],
            gpu_code,
            sdist_target=self._checkout.first_target(_SOURCE_PACKAGE) if has_sdist else None,
            tool_output=scratch / selector if is_program else None,
            editable_folder=folder if editable else None,
            is_compiled=selector != _PURE_WHEEL,
        )


def also_building(label: str, checkout: Checkout, settings: Settings) -> Settings:
    """Returns the settings with the least change that makes `label` one of the wheels' targets."""
    majors = () if settings.cuda_version else DEFAULT_RELEASES
    other_majors = (replace(settings, cuda_major_version=major) for major in majors)
    for variant in (settings, *other_majors):
        for editable in (False, True):
            available = Targets(checkout, replace(variant, editable=editable)).available
            # One program writes the plugin of either vendor.
            if fitting := [name for name, target in available.items() if target == label]:
                added = [] if set(fitting) & set(variant.wheels) else fitting[:1]
                return replace(variant, wheels=(*variant.wheels, *added))
    return settings


def commands_for(
    wheels: Sequence[PlannedWheel], checkout: Checkout, settings: Settings, host: Host, stamp: Stamp
) -> Iterator[Command]:
    # First, so that Bazel is left with the analysis of the native wheels.
    for pure in (wheel for wheel in wheels if wheel.selector == _PURE_WHEEL):
        options = ("--//jax:build_jaxlib=false",) if checkout.has_hermetic_clang else ()
        yield Command("build", tuple(filter(None, (pure.target, pure.sdist_target))), options)
    if native := tuple(wheel.target for wheel in wheels if wheel.selector != _PURE_WHEEL):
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
    if vendor_of_wheel(wheel.selector) == CUDA:
        yield from ("--enable-cuda=True", f"--platform_version={cuda_major(checkout, settings)}")
    if vendor_of_wheel(wheel.selector) == ROCM:
        yield from ("--enable-rocm=True", f"--platform_version={rocm_version(checkout, settings)}")


def takes_any_suffix(checkout: Checkout) -> bool:
    return "WHEEL_VERSION_SUFFIX" in checkout.text("jax/version.py")


def _stamp_variables(checkout: Checkout, stamp: Stamp) -> dict[str, str]:
    """Returns the stamp as variables for the wheel programs, which do not read ML_WHEEL_*."""
    if stamp.suffix and takes_any_suffix(checkout):
        return {"WHEEL_VERSION_SUFFIX": stamp.suffix}
    ending = stamp.custom_suffix.lstrip(".+")  # JAX puts it after the commit and a dot.
    variables = {
        "release": {"JAX_RELEASE": "1"},
        "nightly": {"JAX_NIGHTLY": "1"},
        "custom": {"JAX_CUSTOM_VERSION_SUFFIX": ending} if ending else {},
    }
    return variables.get(stamp.type, {})
