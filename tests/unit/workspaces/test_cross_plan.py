"""What --target_cpu changes in a kernel workspace's plan, and what it refuses."""

import re

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.locks import Lock, find_lock, locked_versions
from jaxlib_builder.targets.platform import LINUX_AARCH64
from jaxlib_builder.workspaces import find_workspace
from support import BOTH
from support.projects import write_files

ARM = "--target_cpu=aarch64"


def names_of(plan):
    return {toolchain["name"] for toolchain in plan["toolchains"]}


@pytest.mark.parametrize(
    "name", ["arm64", "ARM64", "linux_aarch64", "linux-aarch64", "linux/arm64"]
)
def test_each_spelling_gives_one_plan(plan, name):
    assert plan(f"--target_cpu={name}") == plan(ARM)


@pytest.mark.parametrize("name", ["x86_64", "AMD64", "k8", "linux-64"])
def test_naming_this_machine_changes_nothing(plan, name):
    assert plan(BOTH, f"--target_cpu={name}") == plan(BOTH)


def test_a_cross_build_adds_the_targets_libraries_and_drops_mkl_and_avx(plan):
    native, cross = plan(BOTH), plan(BOTH, ARM)
    added = {"linux-aarch64/sysroot", "linux-aarch64/cuda-runtime"}
    assert added <= names_of(cross)
    assert not [name for name in names_of(native) if "/" in name]
    dropped = set(native["options"]) - set(cross["options"])
    assert {"--config=avx_posix", "--config=mkl_open_source_only"} <= dropped
    assert "mkl" not in names_of(cross)
    assert "--cpu=aarch64" in cross["options"]


def test_cross_built_wheels_get_a_folder_of_their_own(workspace):
    def folder(**given):
        settings = Settings(target_cpu="arm64", **given)
        return find_workspace(workspace).plan(settings, Host.current()).output_dir

    assert folder() == workspace / "dist" / "aarch64"
    assert folder(output_path=workspace / "wheels") == workspace / "wheels"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target_cpu=ppc64le"], "'ppc64le' is not a CPU"),
        (["--target_cpu=darwin_arm64"], "'darwin_arm64' is not a CPU"),
        ([ARM, "--editable"], "--editable folder is imported on this machine"),
        ([ARM, "--config=asan"], "sanitizers have no build for Linux aarch64"),
        ([ARM, "--wheels=jax-rocm-plugin"], "ROCm has no build for Linux aarch64"),
        ([ARM, "--target_cpu_features=native"], "--target_cpu_features=native describes this CPU"),
        ([ARM, "--bazel_options=--copt=-mcpu=native"], "-mcpu=native describes this CPU"),
        ([ARM, "--bazel_options=--config=mkl_open_source_only"], "MKL has no build"),
        ([ARM, BOTH, "--cuda_version=12.8"], "cuda-runtime '12.8' on Linux aarch64"),
    ],
)
def test_what_has_no_build_is_refused_even_without_checks(run, flags, cause):
    done = run("--skip_checks", *flags)
    assert done.status == 2
    assert cause in " ".join(done.err.split())


def test_a_local_toolkit_needs_the_targets_runtime(run, tmp_path):
    toolkit = write_files(tmp_path / "cuda", {"lib64/libcudart_static.a": ""})
    error = run("--dry_run", ARM, BOTH, f"--cuda_path={toolkit}").err
    assert "targets/sbsa-linux/lib/libcudart_static.a" in error


def version_of(package: str, lock: Lock) -> str:
    files = " ".join(archive.file for archive in lock.archives)
    return re.search(rf"{package}[\w-]*?-(\d+\.[\d.]+)-", files)[1]


def test_the_targets_libraries_have_the_versions_of_the_hosts():
    """A wheel's record and SBOM take both versions from the host's toolchains."""
    sysroot = find_lock("sysroot", platform=LINUX_AARCH64)
    assert version_of("libstdcxx-devel", sysroot) == version_of(
        "libstdcxx-devel", find_lock("clang")
    )
    for release in locked_versions("cuda-runtime", LINUX_AARCH64):
        runtime = find_lock("cuda-runtime", release, platform=LINUX_AARCH64)
        toolkit = find_lock("cuda", release)
        assert version_of("cuda_runtime", runtime) == version_of("cuda-cudart-static", toolkit)
