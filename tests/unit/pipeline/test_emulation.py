"""What is said of aarch64 wheels where qemu is, and where it is not."""

import pytest

from jaxlib_builder.release.policy import Checker
from jaxlib_builder.settings.host import Host
from jaxlib_builder.verify.emulator import obstacle_to_running
from support.wheels import make_wheel

ARM = "manylinux_2_27_aarch64"


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The only folder on PATH."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path, tag=f"py3-none-{ARM}")


@pytest.mark.parametrize("qemu", ["qemu-aarch64", "qemu-aarch64-static"])
def test_qemu_runs_only_what_the_locked_glibc_can(programs, qemu):
    (programs / qemu).touch(mode=0o755)
    runnable = [ARM, "manylinux2014_aarch64", "linux_aarch64", "any"]
    others = ["manylinux_2_34_aarch64", "musllinux_1_2_aarch64", "manylinux_2_28_ppc64le"]
    found = [tag for tag in runnable + others if not obstacle_to_running([tag], Host.current())]
    assert found == runnable


def test_without_qemu_test_refuses_before_it_builds(run):
    done = run("test", "--json", "--target_cpu=aarch64")
    assert done.status == 2
    assert "No test ran" in done.json["error"]
    assert "qemu-user" in done.json["advice"]


def test_without_qemu_verify_does_not_pass_a_smoke_test(run, wheel):
    done = run("verify", "--json", "--smoke", str(wheel))
    (finding,) = [each for each in done.json["findings"] if each["check"] == "smoke"]
    assert (done.status, finding["severity"]) == (1, "error")
    assert finding["message"].startswith("was not run")


def test_without_qemu_a_release_warns_and_records_no_smoke_test(wheel, programs):
    said = []
    checker = Checker(Host.current(), said.append, smokes=True)
    checker.check([wheel], "3.12")
    assert "was not smoke-tested" in said[0].text
    assert not checker.smokes_files([wheel.name, "pkg-1.0.tar.gz"])
    (programs / "qemu-aarch64").touch(mode=0o755)
    assert checker.smokes_files([wheel.name, "pkg-1.0.tar.gz"])
