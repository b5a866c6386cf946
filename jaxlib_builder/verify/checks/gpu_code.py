"""Checks that each binary with a vendor's GPU code has the architectures that were asked for."""

from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.gpu import usable_on
from jaxlib_builder.targets.accelerator import CUDA, ROCM, Vendor
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Expectations

_FLAGS = {CUDA: "--cuda_compute_capabilities", ROCM: "--rocm_amdgpu_targets"}
# What a device compiler leaves in the build record.
_DEVICE_OPTION = {CUDA: "cuda_compiler", ROCM: "rocm_amdgpu_targets"}


def check_gpu_code(
    wheel: WheelFacts, expected: Expectations, peers: Sequence[WheelFacts]
) -> Iterator[Defect]:
    for vendor, flag in _FLAGS.items():
        if not (asked := _code_for(expected.gpu_code, vendor)):
            continue
        advice = f"Build it with {flag} listing them."
        if _wrongly_has_no_code(wheel, vendor, peers):
            yield Defect("gpu-code", "", f"holds no GPU code for {asked}", advice)
        for member, fatbins in _fatbins(wheel, vendor):
            held = GpuCode.union(fatbins)
            if missing := _missing(asked, held):
                yield Defect("gpu-code", member, f"lacks {missing}; it holds {held}", advice)
            elif lacking := [code for code in fatbins if _missing(asked, code)]:
                gaps = GpuCode.union(_missing(asked, code) for code in lacking)
                message = f"lacks {gaps} in {_share(lacking, fatbins)}"
                yield Defect("gpu-code", member, message, advice, "warning")


def check_runs_on(
    wheel: WheelFacts, expected: Expectations, peers: Sequence[WheelFacts]
) -> Iterator[Defect]:
    for gpu in expected.runs_on:
        vendor = _vendor_of(gpu)
        advice = f"Build it with {gpu} in {_FLAGS[vendor]}."
        if _wrongly_has_no_code(wheel, vendor, peers):
            yield Defect("runs-on", "", f"holds no GPU code for {gpu}", advice)
        for member, fatbins in _fatbins(wheel, vendor):
            held = GpuCode.union(fatbins)
            if not usable_on(held, gpu):
                yield Defect("runs-on", member, f"does not run on {gpu}; it holds {held}", advice)
            elif lacking := [code for code in fatbins if not usable_on(code, gpu)]:
                message = f"has nothing for {gpu} in {_share(lacking, fatbins)}"
                yield Defect("runs-on", member, message, advice, "warning")


def code_used_on(wheel: WheelFacts, gpu: str) -> GpuCode | None:
    """Returns the code that a GPU would load from the wheel.

    It is empty if some binary has none that fits, and None if no binary is for that GPU's vendor.
    """
    usable = [usable_on(GpuCode.union(each), gpu) for _, each in _fatbins(wheel, _vendor_of(gpu))]
    if not all(usable):
        return GpuCode()
    # The driver takes the newest machine code, and compiles PTX only when there is none.
    best = (GpuCode(c.sass[-1:], () if c.sass else c.ptx[-1:], c.gfx) for c in usable)
    return GpuCode.union(best) if usable else None


def _vendor_of(gpu: str) -> Vendor:
    return ROCM if gpu.startswith("gfx") else CUDA


def _code_for(code: GpuCode, vendor: Vendor) -> GpuCode:
    return code.cuda if vendor == CUDA else code.rocm


def _missing(asked: GpuCode, held: GpuCode) -> GpuCode:
    """Returns what was asked for and is not held. `sm_90a` counts as `sm_90`, not the reverse."""
    return asked - held - GpuCode.of(sass=(name.rstrip("af") for name in held.sass))


def _wrongly_has_no_code(wheel: WheelFacts, vendor: Vendor, peers: Sequence[WheelFacts]) -> bool:
    """Says whether a wheel has none of a vendor's code, though it is the one that should."""
    if _code_for(wheel.gpu_code, vendor) or any(
        d.check in ("elf", "fatbin") for d in wheel.defects
    ):
        return False
    record = wheel.build_record
    if (
        record
        and vendor.name in record["components"]
        and _DEVICE_OPTION[vendor] not in record["options"]
    ):
        return False  # It has no device source, and only calls the vendor's libraries.
    return wheel.accelerator.vendor == vendor or not any(
        _code_for(peer.gpu_code, vendor) or peer.accelerator.vendor == vendor for peer in peers
    )


def _fatbins(wheel: WheelFacts, vendor: Vendor) -> Iterator[tuple[str, dict[GpuCode, int]]]:
    for member, binary in wheel.binaries.items():
        if counts := {code: n for code, n in binary.fatbins.items() if _code_for(code, vendor)}:
            yield member, counts


def _share(some: list[GpuCode], fatbins: dict[GpuCode, int]) -> str:
    return f"{sum(fatbins[code] for code in some)} of its {sum(fatbins.values())} fatbins"


CHECKS = Checks(
    order=80, ids=("fatbin", "gpu-code", "runs-on"), of_request=(check_gpu_code, check_runs_on)
)
