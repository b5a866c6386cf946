"""The target CPU as an axis of a release's matrix."""

import pytest

from jaxlib_builder.release.manifest import CellRecord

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
        (["--target_cpu=aarch64"], {"cpu-py3.12": "aarch64"}),
        (["--target_cpu=arm64,aarch64"], {"cpu-py3.12": "aarch64"}),
        ([BOTH_CPUS], {"cpu-py3.12": "x86_64", "cpu-aarch64-py3.12": "aarch64"}),
        ([BOTH_CPUS, "--only=aarch64"], {"cpu-aarch64-py3.12": "aarch64"}),
        ([BOTH_CPUS, "--only=x86_64"], {"cpu-py3.12": "x86_64"}),
    ],
)
def test_a_cell_is_named_for_its_cpu_only_among_several(cells, flags, expected):
    assert cells(*flags) == expected


def test_an_accelerator_can_have_its_own_cpus(cells, workspace):
    settings = """
        release.accelerators = ["cpu", "cuda13"]
        release.cuda13.target_cpu = ["x86_64", "aarch64"]"""
    (workspace / "jaxlib-builder.toml").write_text(settings)
    assert list(cells()) == ["cpu-py3.12", "cuda13-py3.12", "cuda13-aarch64-py3.12"]


def test_an_unknown_cpu_is_refused_by_name(run):
    done = run("release", "--list", "--target_cpu=x86_64,riscv64")
    assert (done.status, "riscv64" in done.err) == (2, True)


def test_the_manifest_has_the_cpu_only_if_one_was_named():
    fields = ("cpu-py3.12", "cpu", "3.12", [], True, "1", None, None, [], [])
    assert "target_cpu" not in CellRecord(*fields).as_json()
    crossed = CellRecord(*fields, target_cpu="aarch64")
    assert CellRecord(**crossed.as_json()) == crossed
