"""Which ROCm a kernel workspace builds with, and for which GPUs."""

import sys

import pytest

from jaxlib_builder.workspaces.kernels import rocm

ROCM = "--wheels=jax-rocm-plugin"
SITE = "lib/python3.12/site-packages"


@pytest.fixture(autouse=True)
def no_rocm_on_the_machine(tmp_path, monkeypatch):
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "active" / "bin"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "own"))
    monkeypatch.setattr(rocm, "USUAL_PLACES", (tmp_path / "opt" / "rocm", tmp_path / "usr"))


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def install(root, hip):
    major, minor = hip.split(".")
    header = f"#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR {minor}\n"
    write(root / "include/hip/hip_version.h", header)
    write(root / "include/hip/hip_runtime_api.h")
    return root


def variable(planned, name):
    prefix = f"--repo_env={name}="
    (value,) = [each.removeprefix(prefix) for each in planned["options"] if prefix in each]
    return value


@pytest.mark.parametrize(
    ("file", "text", "version"),
    [
        (".info/version", "10.1.0a20260909\n", "10.1"),
        ("core/.info/version", "10.2.0", "10.2"),
        (".info/version", "unknown", "7.16"),
    ],
)
def test_rocms_version_is_not_hips(run, plan, tmp_path, file, text, version):
    write(install(tmp_path / "opt/rocm", "7.16") / file, text)
    plan(ROCM, f"--rocm_version={version}")
    assert f"holds ROCm {version}," in run(ROCM, "--dry_run", "--rocm_version=6").err


def test_amds_python_packages_are_found(run, plan, tmp_path):
    install(tmp_path / "usr", "5.7")
    core = install(tmp_path / "own" / SITE / "_rocm_sdk_core", "7.16")
    assert variable(plan(ROCM), "ROCM_PATH") == str(core)
    assert "rocm-sdk init" in run(ROCM, "--dry_run").err

    install(tmp_path / "opt/rocm", "6.4")
    devel = install(tmp_path / "active" / SITE / "_rocm_sdk_devel", "7.16")
    write(tmp_path / "active/bin/rocm-sdk").chmod(0o755)
    assert variable(plan(ROCM), "ROCM_PATH") == str(devel)
    assert variable(plan(ROCM, "--rocm_version=6"), "ROCM_PATH") == str(tmp_path / "opt/rocm")


def test_the_newest_fitting_installation_is_chosen(plan, tmp_path):
    install(tmp_path / "opt/rocm-7.2.0", "7.2")
    newest = install(tmp_path / "opt/rocm-7.14.0", "7.14")
    assert variable(plan(ROCM, "--rocm_version=7"), "ROCM_PATH") == str(newest)


@pytest.mark.parametrize(
    ("hip", "targets"),
    [
        ("5.7", "gfx1100,gfx90a,gfx942"),
        ("6.4", "gfx1100,gfx1101,gfx1151,gfx1200,gfx1201,gfx90a,gfx942"),
        ("7.16", "gfx1100,gfx1101,gfx1151,gfx1200,gfx1201,gfx90a,gfx942,gfx950"),
    ],
)
def test_the_default_targets_are_those_that_this_hip_drives(plan, tmp_path, hip, targets):
    install(tmp_path / "usr", hip)
    assert variable(plan(ROCM), "TF_ROCM_AMDGPU_TARGETS") == targets


def test_a_generic_target_needs_a_hip_that_loads_it(run, plan, tmp_path):
    generic = "--rocm_amdgpu_targets=gfx12-generic"
    install(tmp_path / "usr", "5.7")
    assert "cannot load code for gfx12-generic" in run(ROCM, "--dry_run", generic).err
    install(tmp_path / "usr", "6.4")
    plan(ROCM, generic)


def test_only_a_rocm_build_fetches_the_compiler_for_hip(plan, tmp_path):
    def fetched(wheels):
        return {toolchain["name"] for toolchain in plan(wheels)["toolchains"]}

    install(tmp_path / "usr", "6.4")
    others = fetched("--wheels=jaxlib,jax-cuda-plugin")
    assert fetched(ROCM) - others == {"hip-clang", "rocm-device-libs"}
