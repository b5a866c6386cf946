"""Cross-builds both wheels for aarch64 with `test`, which runs them under qemu."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import BOTH, CHECKOUT
from support.debian import debian_tree
from support.processes import run

PACKAGE = "tests/integration/emulated"


@pytest.fixture(scope="module")
def tested(fresh_clone, first_builds, tmp_path_factory):
    """The report of one run of `test`. All kernels share a process, as JAX imports slowly."""
    qemu = shutil.which("qemu-aarch64") or debian_tree("qemu", "qemu-user") / "bin" / "qemu-aarch64"
    variables = {
        "PATH": f"{os.environ['PATH']}:{Path(qemu).parent}",
        "QEMU_CPU": "cortex-a72",  # It has ARMv8.0 alone, which is all that the wheels may need.
    }
    root, folder = fresh_clone.root, tmp_path_factory.mktemp("aarch64")
    build_file = shutil.copy(CHECKOUT / PACKAGE / "BUILD.in", root / PACKAGE / "BUILD.bazel")
    flags = (BOTH, "--target_cpu=aarch64", f"--output_path={folder}")
    checks = ("--noconftest", "-p", "no:cacheprovider", f"{PACKAGE}/kernel_checks.py")
    try:
        done = fresh_clone.run("test", "--json", *flags, "--", *checks, env=os.environ | variables)
    finally:
        build_file.unlink()
        (root / "compile_commands.json").unlink(missing_ok=True)
        fresh_clone.build(BOTH)
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def verified(fresh_clone, tested):
    paths = [wheel["path"] for wheel in tested["wheels"]]
    return json.loads(fresh_clone.run("verify", "--json", "--strict", *paths).stdout)["wheels"]


def test_each_kernel_gives_the_right_values(tested):
    (ran,) = tested["pytest"]
    assert (ran["emulated_cpu"], ran["counts"]) == ("aarch64", {"passed": 12})


def test_a_cc_test_calls_trampolines_and_a_script_is_not_run(tested):
    assert tested["cc_tests"][f"//{PACKAGE}:trampolines_test"] == "passed"
    assert tested["cc_tests"][f"//{PACKAGE}:script_test"] == "not_run"


def test_verify_and_auditwheel_agree_on_the_tags(verified):
    assert len(verified) == 2
    for wheel in verified:
        tag = Path(wheel["path"]).stem.rpartition("-")[2]
        shown = " ".join(
            run(sys.executable, "-m", "auditwheel", "show", wheel["path"]).stdout.split()
        )
        assert f'consistent with the following platform tag: "{tag}"' in shown
        assert wheel["true_platform"] == tag
        assert int(re.fullmatch(r"manylinux_2_(\d+)_aarch64", tag)[1]) <= 28


def test_verify_finds_the_gpu_code_of_the_native_wheel(fresh_clone, wheels, verified):
    native = json.loads(fresh_clone.run("verify", "--json", wheels["jax-cuda-plugin"]).stdout)
    code = native["wheels"][0]["gpu_code"]
    assert code["sass"]
    assert [wheel["gpu_code"] for wheel in verified if wheel["gpu_code"]["sass"]] == [code]
