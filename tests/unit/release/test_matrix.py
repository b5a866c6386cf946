import pytest

from jaxlib_builder.release.matrix import read_matrix
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.sources import Sources
from jaxlib_builder.workspaces import find_workspace
from support import BOTH, snapshot

CONFIGURED = """
wheels = "jaxlib"
cuda_version = "12.8"
cuda_compute_capabilities = "sm_70"

[release]
python_version = ["3.12", "3.13"]
accelerators = ["cuda13", "cpu", "cuda12"]

[release.cuda13]
cuda_compute_capabilities = "sm_90"
python_version = "3.13"
"""


@pytest.fixture
def listed(run, workspace):
    (workspace / "jaxlib-builder.toml").write_text(CONFIGURED)
    return lambda *flags: run("release", "--list", "--json", *flags).json


def names(listing):
    return [cell["name"] for cell in listing["cells"]]


def test_cells_of_one_accelerator_follow_each_other(listed, workspace):
    before = snapshot(workspace.parent)
    listing = listed()
    cuda = ["cuda12-py3.12", "cuda12-py3.13", "cuda13-py3.13"]
    assert names(listing) == ["cpu-py3.12", "cpu-py3.13", *cuda]
    assert listing["cells"][0]["wheels"] == ["jaxlib"]
    assert listing["cells"][-1]["wheels"] == ["jaxlib", "jax-cuda-plugin"]
    assert snapshot(workspace.parent) == before


def test_each_cell_has_the_settings_of_its_accelerator(listed, workspace):
    cells = read_matrix(find_workspace(workspace), Sources.read(workspace, {}, {}), Host.current())
    cuda = {
        cell.accelerator: (cell.settings.cuda_version, cell.settings.cuda_compute_capabilities)
        for cell in cells.cells
    }
    assert cuda == {"cpu": (None, None), "cuda12": ("12.8", "sm_70"), "cuda13": (None, "sm_90")}


def test_a_cpu_cell_has_no_nccl_version(listed, workspace):
    sources = Sources.read(workspace, {"nccl_version": "2.27.7"}, {})
    cells = read_matrix(find_workspace(workspace), sources, Host.current()).cells
    with_nccl = {cell.accelerator for cell in cells if cell.settings.nccl_version}
    assert with_nccl == {"cuda12", "cuda13"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([BOTH, "--python_version=3.14"], ["cuda12-py3.14"]),
        (["--wheels=jaxlib"], ["cpu-py3.12", "cpu-py3.13"]),
        (["--accelerators=cuda,rocm", "--py=3.12"], ["cuda12-py3.12", "rocm-py3.12"]),
        (["--only=cuda13-py3.13,cpu-py3.12"], ["cpu-py3.12", "cuda13-py3.13"]),
        (["--only=cuda13-py3.13; cpu-py3.12"], ["cpu-py3.12", "cuda13-py3.13"]),
        ([BOTH, "--cuda_version=13.0", "--cuda_major_version=12"], ["cuda13-py3.13"]),
        (["--only=cuda*3.13"], ["cuda12-py3.13", "cuda13-py3.13"]),
        (["--only=3.12", "--only=cuda13"], ["cpu-py3.12", "cuda12-py3.12", "cuda13-py3.13"]),
    ],
)
def test_flags_choose_the_cells(listed, flags, expected):
    assert names(listed(*flags)) == expected


@pytest.mark.parametrize(
    ("flags", "suffix"),
    [
        ([], ""),
        (["--wheel_version_suffix=-rc1"], "rc1"),
        (["--wheel_type=nightly", "--wheel_build_date=2026-01-31"], ".dev20260131"),
        (["--wheel_type=custom", "--wheel_git_hash=00abcdef0123"], "+abcdef012"),
    ],
)
def test_stamps(listed, flags, suffix):
    assert listed(*flags)["version_suffix"] == suffix


def test_a_cells_arguments_fix_the_date_of_a_nightly(listed):
    nightly = listed("--wheel_type=nightly")
    cell = nightly["cells"][1]
    assert any(word.startswith("--wheel_build_date=2") for word in cell["arguments"])
    assert listed(*cell["arguments"]) == {**nightly, "cells": [cell]}


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--only=cuda12-3.12", "Did you mean cuda12-py3.12?"),
        ("--only=", "names no cell"),
        ("--accelerators=cuda13", "cuda_version is 12.8, and the release is for cuda13"),
        ("--accelerators=rocn", "Did you mean rocm?"),
        ("--python_version=../x", "no Python version"),
        ("--merge=.", "does not go with"),
        ("--editable", "--editable"),
    ],
)
def test_refusals(listed, flag, expected):
    assert expected in listed(flag)["error"]
