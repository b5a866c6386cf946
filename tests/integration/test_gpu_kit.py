"""Rehearses the GPU kit on the CPU, in an environment that holds only JAX and SciPy."""

import re
import sys
import zipfile

import pytest

from support.clone import toolchain
from support.processes import run

UV = (sys.executable, "-m", "uv")


@pytest.fixture(scope="module")
def kit(fresh_clone, first_builds, tmp_path_factory):
    path = tmp_path_factory.mktemp("kit") / "gpu-kit.pyz"
    pack = (sys.executable, "tools/gpu_kit/pack.py", "--cuda=12", f"--output={path}")
    run(*pack, cwd=fresh_clone.root)
    return path


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("only-jax")
    uv = (*UV, "--cache-dir", folder.parent / "uv-cache")
    run(*uv, "venv", "--python", toolchain("python", "3.12") / "bin/python3", folder)
    run(*uv, "pip", "install", "--python", folder / "bin/python", "jax", "scipy")
    return folder / "bin/python"


def test_the_kit_is_small_and_holds_both_projects_wheels(kit):
    assert kit.stat().st_size < 60e6
    wheels = set(re.findall(r"wheels/(\w+)", " ".join(zipfile.ZipFile(kit).namelist())))
    assert wheels >= {"jaxlib_kernels", "jaxlib_kernels_cuda12", "my_kernels", "my_kernels_cuda12"}


def test_the_rehearsal_passes_and_writes_its_report(kit, python, tmp_path):
    run(python, kit, "--platform=cpu", "--turns=1", "--minutes=20", cwd=tmp_path)
    report = (tmp_path / "gpu-report.md").read_text()
    assert "Every step passed." in report
    assert "## tests/kernels/test_solver.py" in report
    assert "## tests/tutorial/test_split.py" in report
    assert re.search(r"\| eigh \| 100,000 of 4x4 \|.*x \|", report)


def test_a_machine_without_a_gpu_fails_and_the_report_says_why(kit, python, tmp_path):
    run(python, kit, cwd=tmp_path, status=1)
    report = (tmp_path / "gpu-report.md").read_text()
    assert "Failed: The machine and the wheels." in report
    assert "gpu" in report.partition("Traceback")[2]


def test_the_time_limit_stops_the_run_and_keeps_the_report(kit, python, tmp_path):
    run(python, kit, "--platform=cpu", "--minutes=0", cwd=tmp_path, status=1)
    assert "Stopped at the time limit" in (tmp_path / "gpu-report.md").read_text()
