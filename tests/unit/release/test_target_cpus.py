"""The target CPU as an axis of a release's matrix."""

import pytest

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.release.manifest import CellRecord
from jaxlib_builder.release.matrix import Cell
from jaxlib_builder.release.policy import refuse_missing_pythons
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings

BOTH_CPUS = "--target_cpu=x86_64,aarch64"


@pytest.fixture
def cells(run):
    def listed(*flags):
        listing = run("release", "--list", "--json", "--python_version=3.12", *flags).json
        return {cell["name"]: cell["target_cpu"] for cell in listing["cells"]}

    return listed


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {"cpu-py3.12": None}),
        (["--target_cpu=aarch64"], {"cpu-aarch64-py3.12": "aarch64"}),
        (["--target_cpu=arm64,aarch64"], {"cpu-aarch64-py3.12": "aarch64"}),
        ([BOTH_CPUS], {"cpu-py3.12": "x86_64", "cpu-aarch64-py3.12": "aarch64"}),
        ([BOTH_CPUS, "--only=aarch64"], {"cpu-aarch64-py3.12": "aarch64"}),
        ([BOTH_CPUS, "--only=x86_64"], {"cpu-py3.12": "x86_64"}),
    ],
)
def test_a_cell_for_aarch64_never_has_the_name_of_one_for_x86_64(cells, flags, expected):
    assert cells(*flags) == expected


def test_an_accelerator_can_have_its_own_cpus(cells, workspace):
    settings = """
        release.accelerators = ["cpu", "cuda13"]
        release.cuda13.target_cpu = ["x86_64", "aarch64"]"""
    (workspace / "jaxlib-builder.toml").write_text(settings)
    assert list(cells()) == ["cpu-py3.12", "cuda13-py3.12", "cuda13-aarch64-py3.12"]
    assert list(cells("--only=x86_64")) == ["cpu-py3.12", "cuda13-py3.12"]


@pytest.mark.parametrize("how", [[], ["--dry_run"]])
def test_a_python_that_cannot_be_smoke_tested_is_refused_before_any_work(run, how):
    flags = ("release", "--wheel_type=nightly", BOTH_CPUS, "--python_version=3.12,3.15")
    done = run(*flags, *how)
    said = " ".join(done.err.split())
    assert done.status == 2
    assert all(text in said for text in ("cpu-aarch64-py3.15", "Linux aarch64", "--no_smoke"))
    assert run(*flags, "--dry_run", "--no_smoke").status == 0


def test_a_native_python_with_no_lock_is_refused_too():
    host = Host.current()
    with pytest.raises(RefusedError, match=r"cpu-py3\.9 could not be smoke-tested"):
        refuse_missing_pythons([Cell("cpu", "3.9", Settings(), host.machine)], host)


def test_an_unknown_cpu_is_refused_by_name(run):
    done = run("release", "--list", "--target_cpu=x86_64,riscv64")
    assert (done.status, "riscv64" in done.err) == (2, True)


def test_the_manifest_has_the_cpu_only_if_one_was_named():
    fields = ("cpu-py3.12", "cpu", "3.12", [], True, "1", None, None, [], [])
    assert "target_cpu" not in CellRecord(*fields).as_json()
    crossed = CellRecord(*fields, target_cpu="aarch64")
    assert CellRecord(**crossed.as_json()) == crossed
