"""The GPU code that was asked for is in every binary that holds any of that vendor's."""

from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.gpu import usable_on
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.verify.check import Defect, Expectations
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.matching import accelerator_of

_FLAGS = {"cuda": "--cuda_compute_capabilities", "rocm": "--rocm_amdgpu_targets"}
# What a device compiler leaves in the build record.
_COMPILED = {"cuda": "cuda_compiler", "rocm": "rocm_amdgpu_targets"}


def check_gpu_code(
    wheel: WheelFacts, expected: Expectations, peers: Sequence[WheelFacts]
) -> Iterator[Defect]:
    """`peers` are the wheels, this one included, of which the same was asked."""
    for vendor, flag in _FLAGS.items():
        if not (asked := _part(expected.gpu_code, vendor)):
            continue
        advice = f"Build it with {flag} listing them."
        if _should_hold_code(wheel, vendor, peers):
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
        if _should_hold_code(wheel, vendor, peers):
            yield Defect("runs-on", "", f"holds no GPU code for {gpu}", advice)
        for member, fatbins in _fatbins(wheel, vendor):
            held = GpuCode.union(fatbins)
            if not usable_on(held, gpu):
                yield Defect("runs-on", member, f"does not run on {gpu}; it holds {held}", advice)
            elif lacking := [code for code in fatbins if not usable_on(code, gpu)]:
                message = f"has nothing for {gpu} in {_share(lacking, fatbins)}"
                yield Defect("runs-on", member, message, advice, "warning")


def code_used_on(wheel: WheelFacts, gpu: str) -> GpuCode | None:
    """What that GPU would load: empty if a binary has nothing, None if none is for its vendor."""
    usable = [usable_on(GpuCode.union(each), gpu) for _, each in _fatbins(wheel, _vendor_of(gpu))]
    if not all(usable):
        return GpuCode()
    # The driver takes the newest machine code, and compiles PTX only when there is none.
    best = (GpuCode(c.sass[-1:], () if c.sass else c.ptx[-1:], c.gfx) for c in usable)
    return GpuCode.union(best) if usable else None


def _vendor_of(gpu: str) -> str:
    return "rocm" if gpu.startswith("gfx") else "cuda"


def _part(code: GpuCode, vendor: str) -> GpuCode:
    return code.cuda if vendor == "cuda" else code.rocm


def _missing(asked: GpuCode, held: GpuCode) -> GpuCode:
    """`sm_90a` machine code serves the GPUs that `sm_90` was asked for; the reverse is not so."""
    return asked - held - GpuCode.of(sass=(name.rstrip("af") for name in held.sass))


def _should_hold_code(wheel: WheelFacts, vendor: str, peers: Sequence[WheelFacts]) -> bool:
    """True of a wheel with none that is named for the vendor, or has no peer to hold it."""
    if _part(wheel.gpu_code, vendor) or any(d.check in ("elf", "fatbin") for d in wheel.defects):
        return False
    record = wheel.build_record
    if record and vendor in record["components"] and _COMPILED[vendor] not in record["options"]:
        return False  # It has no device source, and only calls the vendor's libraries.
    return accelerator_of(wheel).startswith(vendor) or not any(
        _part(peer.gpu_code, vendor) or accelerator_of(peer).startswith(vendor) for peer in peers
    )


def _fatbins(wheel: WheelFacts, vendor: str) -> Iterator[tuple[str, dict[GpuCode, int]]]:
    for member, binary in wheel.binaries.items():
        if counts := {code: n for code, n in binary.fatbins.items() if _part(code, vendor)}:
            yield member, counts


def _share(some: list[GpuCode], fatbins: dict[GpuCode, int]) -> str:
    return f"{sum(fatbins[code] for code in some)} of its {sum(fatbins.values())} fatbins"
