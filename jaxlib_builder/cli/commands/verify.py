"""`jaxlib-builder verify`."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import click

from jaxlib_builder.cli.flags import ANY_PATH, ReportingCommand
from jaxlib_builder.cli.render import verify as render
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.lists import split_list
from jaxlib_builder.verify import CHECK_IDS, Expectations, Report, verify_wheels

_GPU = re.compile(r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])[af]?|(gfx[0-9]{2,3}[0-9a-f])(?::.*)?")


@click.command(cls=ReportingCommand)
@click.argument("paths", metavar="WHEEL_OR_DIR...", nargs=-1, required=True, type=ANY_PATH)
@click.option(
    "--cuda_compute_capabilities",
    metavar="LIST",
    multiple=True,
    help="Every binary with CUDA code must hold these: sm_N as machine code, compute_N as PTX too.",
)
@click.option(
    "--rocm_amdgpu_targets",
    metavar="LIST",
    multiple=True,
    help="Every binary with HIP code must hold these.",
)
@click.option(
    "--runs_on",
    metavar="GPU",
    multiple=True,
    help="Fail unless this GPU, such as sm_89 or gfx942, can load the code. Repeatable.",
)
@click.option("--smoke", is_flag=True, help="Install the wheels, import them and run JAX.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--ignore", metavar="ID", multiple=True, help="Drop one check. Repeatable.")
@click.pass_context
def verify(
    ctx: click.Context,
    paths: tuple[Path, ...],
    cuda_compute_capabilities: tuple[str, ...],
    rocm_amdgpu_targets: tuple[str, ...],
    runs_on: tuple[str, ...],
    smoke: bool,
    strict: bool,
    ignore: tuple[str, ...],
) -> None:
    """Check wheels, singly and as a set.

    Nothing from a wheel is run, except under --smoke.
    """
    output = ctx.ensure_object(Output)
    gpus, ignored = tuple(map(_parse_gpu, _words(runs_on))), list(map(_parse_check, _words(ignore)))
    expected = Expectations(
        _cuda_code(cuda_compute_capabilities) | _rocm_code(rocm_amdgpu_targets), gpus
    )
    report = verify_wheels(
        dict.fromkeys(_find_wheels(paths), expected), strict=strict, ignore=ignored
    )
    if smoke and "smoke" not in ignored:
        report = _with_smoke_test(report, output)
    render.show(output, report, gpus)
    if not report.ok:
        ctx.exit(1)


def _find_wheels(paths: Sequence[Path]) -> list[Path]:
    """Returns the wheels at or in `paths`, each once."""
    wheels: dict[tuple[Path, str], Path] = {}
    for path in paths:
        found = sorted(path.glob("*.whl")) if path.is_dir() else [path]
        if not path.exists() or not found:
            problem = "holds no .whl file" if path.exists() else "does not exist"
            raise RefusedError(f"{path} {problem}.", "Name a wheel, or a folder of wheels.")
        for wheel in found:
            wheels.setdefault((wheel.parent.resolve(), wheel.name), wheel)
    return list(wheels.values())


def _words(values: Sequence[str]) -> list[str]:
    return list(split_list(",".join(values).lower()))


def _parse_gpu(word: str) -> str:
    if not (gpu := _GPU.fullmatch(word)):
        raise RefusedError(
            f"{word!r} in --runs_on is not a GPU architecture.",
            "Write it as in sm_89, 8.9 or gfx942. This machine's is in `rocminfo`, or in "
            "`nvidia-smi --query-gpu=compute_cap --format=csv`.",
        )
    return gpu[3] or f"sm_{gpu[1]}{gpu[2]}"


def _parse_check(word: str) -> str:
    if (check := word.replace("_", "-")) not in CHECK_IDS:
        raise RefusedError(
            f"{word!r} in --ignore is not a check.", f"Choose from: {', '.join(CHECK_IDS)}."
        )
    return check


def _cuda_code(lists: Sequence[str]) -> GpuCode:
    if not (text := ",".join(filter(None, lists))):
        return GpuCode()
    from jaxlib_builder.targets.cuda import gpu_code_of, parse_capabilities

    code = gpu_code_of(parse_capabilities(text))
    # A build adds PTX to a list of bare numbers, but such a list does not ask for it.
    return code if re.search("compute|ptx|virtual", text, re.I) else GpuCode(code.sass)


def _rocm_code(lists: Sequence[str]) -> GpuCode:
    if not (text := ",".join(filter(None, lists))):
        return GpuCode()
    from jaxlib_builder.targets.rocm import parse_targets

    return GpuCode.of(gfx=parse_targets(text))


def _with_smoke_test(report: Report, output: Output) -> Report:
    from jaxlib_builder.pipeline.emulation import find_python_for
    from jaxlib_builder.settings.host import Host
    from jaxlib_builder.store.store import Store
    from jaxlib_builder.verify.smoke import smoke_test

    host = Host.current()
    with output.progress() as emit:
        finder = functools.partial(find_python_for, store=Store(host), emit=emit)
        return smoke_test(report, finder, host, emit)
