"""Each failure that users meet before a build, on a machine whose programs are stand-ins."""

import dataclasses
import os
from pathlib import Path

import pytest

from jaxlib_builder.plan import DiskUse
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import staging
from jaxlib_builder.system import limits
from support import snapshot
from support.jax_shaped import BUILD, RUN, write_checkout
from support.preflight import assert_quiet, assert_refused, assert_warned, for_gpus, variable, write

CUDA, ROCM = "--wheels=jax-cuda-plugin", "--wheels=jax-rocm-plugin"
WITH_CLANG = "--build_cuda_with_clang"
GIB = 2**30


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [
        ([CUDA, "--cuda_version=13.0", for_gpus("7.0 9.0")], ["sm_70 needs CUDA 12.0 to 12.9"]),
        ([CUDA, "--cuda_version=12.8", for_gpus("sm_103")], ["sm_103 needs CUDA 12.9 or later"]),
        ([CUDA, "--cuda_version=13.9", for_gpus("sm_70")], ["CUDA 13.9 cannot compile for sm_70"]),
        ([CUDA, for_gpus("sm_130")], ["CUDA 12.9 cannot compile for sm_130"]),
        ([CUDA, for_gpus("sm_100f")], ["family form sm_100f"]),
        ([CUDA, WITH_CLANG, for_gpus("sm_103")], ["sm_103 needs clang 22"]),
        ([CUDA, WITH_CLANG, "--cuda_major_version=13"], ["compute_120 of the default list"]),
        ([CUDA, variable("HERMETIC_CUDA_VERSION", "13.0.0")], ["sm_70 of the default list"]),
        (
            [CUDA, variable("HERMETIC_CUDA_VERSION", "12.5")],
            ["cannot download CUDA 12.5.", "12.5.1"],
        ),
        ([CUDA, "--cuda_version=12.7"], ["cannot download CUDA 12.7.0"]),
        ([CUDA, for_gpus("local")], ["nvidia-smi finds none"]),
        ([CUDA, "--cuda_path=/no/cuda"], ["--cuda_path names /no/cuda, which is not a folder"]),
        (
            [CUDA, variable("LOCAL_CUDNN_PATH", "jax")],
            ["LOCAL_CUDNN_PATH", "lacks include/cudnn.h"],
        ),
        ([ROCM, "--rocm_path=/no/rocm"], ["--rocm_path names /no/rocm"]),
        ([ROCM, "--rocm_path=/", "--rocm_amdgpu_targets=gfx950"], ["gfx950 needs clang 20"]),
        ([ROCM, "--rocm_amdgpu_targets=mi300"], ["'mi300'"]),
        (["--local_xla_path=/no/xla"], ["/no/xla, which is not a folder"]),
        (["--local_xla_path=plugins"], ["has no WORKSPACE"]),
        (["--clang_path=/no/clang"], ["/no/clang, which is not a program"]),
        (["--bazel_path=/no/bazel"], ["/no/bazel, which is not a program"]),
        ([variable("ML_WHEEL_TYPE", "stable")], ["'stable' is not a type"]),
        ([variable("ML_WHEEL_TYPE", "nightly")], ["needs ML_WHEEL_BUILD_DATE"]),
        (["--wheel_type=nightly", "--wheel_build_date=2025-13-01"], ["is not a date"]),
        (["--wheel_type=custom", "--wheel_git_hash=main"], ["not hexadecimal"]),
        (["--wheel_type=release", "--wheel_version_suffix=mine"], ["'mine'", "PEP 440"]),
        (["--wheel_type=release", "--wheel_version_suffix=-1"], ["'-1'", "last number"]),
        (["--offline"], ["lacks bazel 7.7.1", "toolchains fetch"]),
    ],
)
def test_a_doomed_build_is_refused(jax, arguments, texts):
    assert_refused(jax(*arguments), *texts)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ([CUDA, "--cuda_version=12.9.7"], "newer than any"),
        ([CUDA, "--cuda_version=13.9", for_gpus("sm_130")], "cannot tell"),
        ([CUDA, "--cuda_version=12.5"], "supports clang only up to 17"),
        ([ROCM, "--rocm_amdgpu_targets=gfx1300"], "not known to compile for gfx1300"),
        ([ROCM, "--rocm_amdgpu_targets=gfx950"], "gfx950 needs clang 20"),
        ([CUDA, "--cuda_version=12.9", "--cuda_major_version=13"], "in spite of"),
        ([ROCM], "ROCm is looked for in"),
        (["--cuda_version=12.9"], "--keep_cuda_options"),
        (["--rocm_version=7", "--rocm_path=/x"], "--rocm_path, --rocm_version have no effect"),
        (["--wheel_git_hash=abc"], "--wheel_type=custom"),
        (["--bazel_options=--config=typo"], "--config=typo"),
    ],
)
def test_what_is_only_suspicious_is_a_warning(jax, arguments, text):
    assert_warned(jax(*arguments), text)


def test_every_problem_comes_at_once_each_with_its_advice(jax, tmp_path):
    arguments = (CUDA, for_gpus("3.5"), "--clang_path=/no", "--local_xla_path=/no")
    assert_quiet(jax(*arguments, "--skip_checks"))
    before = snapshot(tmp_path)
    done = jax(*arguments, command=["build"])
    lines = done.err.splitlines()[-6:]
    assert [line.startswith("error: ") for line in lines] == [True, False] * 3
    assert "--clang_path" in lines[0]
    assert "--clang_path" in lines[1]
    assert (done.status, snapshot(tmp_path)) == (2, before)


def test_a_checkouts_own_defaults_are_never_refused_with_nvcc(jax, tmp_path):
    rc = write_checkout(tmp_path / BUILD, BUILD) / ".bazelrc"
    rc.write_text(rc.read_text().replace("sm_70,compute_90", "sm_70,sm_100f,compute_110"))
    assert_warned(jax(CUDA), "compute_110 of the default list")
    assert_refused(jax(CUDA, WITH_CLANG))


def test_local_and_all_stand_for_architectures(jax, programs):
    def planned(*arguments):
        options = jax(CUDA, *arguments).json["options"]
        return next(each for each in options if "CAPABILITIES" in each).rpartition("=")[2]

    write(programs / "nvidia-smi", "9.0\n8.6\n9.0\n")
    assert planned(for_gpus("local")) == "sm_86,compute_90"
    assert planned(for_gpus("all"), "--cuda_version=13").startswith("sm_75,sm_80,")
    assert planned(for_gpus("all"), WITH_CLANG).endswith("sm_89,compute_90")


def test_a_toolkit_is_seen_through_links_and_judged_by_its_own_version(jax, tmp_path):
    real, link = tmp_path / "cuda-12.4", tmp_path / "cuda"
    header = write(real / "targets/x/include/cuda.h", "#define CUDA_VERSION 12040\n")
    for name in ("bin/nvcc", "lib/libcudart.so", "nvvm/bin/cicc"):
        write(real / name)
    (real / "include").symlink_to("targets/x/include")
    link.symlink_to(real)
    arguments = (CUDA, variable("LOCAL_CUDA_PATH", link))
    assert jax(*arguments).status == 0
    assert_refused(jax(*arguments, for_gpus("sm_100")), "CUDA 12.4 cannot compile for sm_100")
    assert_refused(jax(*arguments, "--cuda_major_version=13"), "holds CUDA 12.4")
    header.unlink()
    assert_refused(jax(*arguments), "lacks include/cuda.h")


def test_a_library_under_usr_is_lent_without_its_neighbours(jax, tmp_path, monkeypatch):
    usr = tmp_path / "usr"
    monkeypatch.setattr(staging, "SYSTEM_PREFIX", usr)
    for name in ("include/nccl.h", "include/stdio.h", "lib64/libnccl.so.2", "lib64/libc.so.6"):
        write(usr / name)
    done = jax(CUDA, variable("LOCAL_NCCL_PATH", usr))
    assert_quiet(done)
    folder = Path(next(o for o in done.json["options"] if "LOCAL_NCCL" in o).rpartition("=")[2])
    assert not folder.exists()
    staging.StagedLibrary.find("nccl", "x86_64", folder.parent).ensure()
    assert sorted(snapshot(folder)) == ["include", "include/nccl.h", "lib", "lib/libnccl.so.2"]

    write(usr / "include/nvshmem.h")
    assert_refused(jax(CUDA, variable("LOCAL_NVSHMEM_PATH", usr)), "would hide")


def test_amd_targets_are_put_to_the_clang_of_rocm(jax, tmp_path):
    write(tmp_path / "rocm/include/hip/hip_runtime.h")
    write(tmp_path / "rocm/llvm/bin/clang", "clang 19, no --offload-arch=gfx1250")
    arguments = (ROCM, f"--rocm_path={tmp_path / 'rocm'}")
    assert_quiet(jax(*arguments, "--rocm_amdgpu_targets=gfx950"))
    assert_refused(jax(*arguments, "--rocm_amdgpu_targets=gfx950;gfx1250"), "compile for gfx1250.")


def test_a_kernel_workspace_has_its_amd_targets_checked_against_the_locked_clang(run, tmp_path):
    write(tmp_path / "rocm/include/hip/hip_runtime_api.h")
    version = "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n"
    write(tmp_path / "rocm/include/hip/hip_version.h", version)
    done = run(ROCM, f"--rocm_path={tmp_path / 'rocm'}", "--rocm_amdgpu_targets=gfx1250,gfx9999")
    assert_refused(done, "clang 20 cannot compile for gfx1250", "error: clang 20 is not known")


def test_a_compiler_must_be_clang_and_have_cxx_headers(jax, run, programs):
    write(programs / "clang++", "clang 18")
    write(programs / "clang", "gcc (GCC) 13.2")
    assert_refused(jax(generation=RUN), "not clang but 'gcc (GCC) 13.2'")
    assert_refused(run("--clang_path=clang"), "not clang")
    write(programs / "clang", "clang 18 with no <cstddef>")
    assert_refused(jax(generation=RUN), "libstdc++-14-dev")
    assert_warned(jax("--bazel_options=--copt=--sysroot=/x", generation=RUN), "libstdc++")
    assert_quiet(run("--dry_run", "--clang_path=clang"))


def test_clang_is_the_one_named_then_the_one_on_path_then_the_locked_one(jax, programs, tmp_path):
    def compilers(*arguments):
        options = jax(*arguments, generation=RUN).json["options"]
        return [
            o.split("=")[2] for o in options if o.startswith(("--repo_env=CC", "--repo_env=CXX"))
        ]

    assert all("/local-clang-18." in each for each in compilers())
    real = [str(write(tmp_path / "llvm" / name, "clang 18")) for name in ("clang-18", "clang++-18")]
    (programs / "clang").symlink_to(real[0])
    assert compilers() == real
    named = [str(write(programs / "clang++", "clang 18"))] * 2
    assert compilers(f"--clang_path={named[0]}") == named


@pytest.mark.parametrize(
    ("name", "content", "is_used", "note"),
    [
        ("bazel", "bazel 7.7.0", True, ""),
        ("bazel", "bazel 7.7.1- (@non-git)", True, "Using Bazel 7.7.1 from"),
        ("bazel", "bazel 7.4.1", False, "bazel is Bazel 7.4.1"),
        ("bazel", "no --version", False, "does not tell its version"),
        ("bazel", "reads BAZELISK_HOME; would download for no --version", True, ""),
        ("bazelisk", "no --version", True, ""),
        ("other", "", False, "locked Bazel 7.7.1 for .bazelversion's 7.7.0"),
    ],
)
def test_a_bazel_on_path_is_used_if_it_fits(jax, programs, name, content, is_used, note):
    program = write(programs / name, content)
    done = jax()
    assert (done.json["commands"][0][0] == str(program)) is is_used
    assert bool(done.json["toolchains"]) is not is_used
    assert note in done.err if note else "Bazel" not in done.err


def test_a_bazel_that_is_named_is_compared_with_the_pin(jax, programs):
    flag = f"--bazel_path={programs / 'mine'}"
    write(programs / "mine", "bazel 7.4.1")
    assert_warned(jax(flag), "Bazel 7.4.1", "7.7.0")
    write(programs / "mine", "bazel 6.5.0")
    assert_refused(jax(flag), "Bazel 6.5.0", "7.7.0")


def test_a_version_with_no_lock_of_its_minor_is_refused(jax, tmp_path):
    write(write_checkout(tmp_path / BUILD, BUILD) / ".bazelversion", "# A comment.\n7.5.0\n")
    assert_refused(jax(), "fits 7.5.0", "7.4.1, 7.6.1", "--bazel_path")


def test_bazel_6_cannot_work_under_a_space(run, tmp_path):
    root = write_checkout(tmp_path / "my jax", RUN)
    assert_refused(run(f"--workspace={root}", "--python_version=3.12"), "path has a space")


@pytest.mark.parametrize(("system", "machine"), [("Darwin", "arm64"), ("Linux", "aarch64")])
def test_other_machines_bring_their_own_bazel_and_clang(
    jax, programs, monkeypatch, system, machine
):
    host = dataclasses.replace(Host.current(), system=system, machine=machine)
    monkeypatch.setattr(Host, "current", lambda: host)
    assert_refused(jax(generation=RUN), "Install Bazelisk", "Install clang")
    for name, content in {"bazel": "bazel 6.5.0", "clang": "clang 18", "clang++": "clang"}.items():
        write(programs / name, content)
    assert_quiet(jax(generation=RUN))


def test_no_xxd_is_a_warning_where_xla_is_compiled(jax, run, programs):
    (programs / "xxd").unlink()
    assert_warned(jax(), "xxd")
    assert_quiet(jax("--wheels=jax"))
    assert_quiet(run("--dry_run"))


@pytest.mark.parametrize(
    ("membership", "files", "jobs"),
    [
        ("0::/a/b", {"a/memory.max": 9 * GIB, "a/b/memory.max": "max"}, 3),
        ("0::/hidden", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000", "memory.max": 60 * GIB}, None),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": GIB}, 1),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**63 - 4096}, None),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": 200, "cpu/cpu.cfs_period_us": 100}, 2),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, None),
    ],
)
def test_jobs_follow_the_control_group(jax, tmp_path, monkeypatch, membership, files, jobs):
    def planned(*arguments):
        return [each for each in jax(*arguments).json["options"] if "--jobs" in each]

    monkeypatch.setattr(limits, "_MEMBERSHIPS", write(tmp_path / "membership", membership))
    monkeypatch.setattr(limits, "_usable_cpus", lambda: 16)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": GIB, "SC_PHYS_PAGES": 64}.get)
    for name, content in files.items():
        write(tmp_path / "cgroup" / name, f"{content}\n")
    assert planned() == ([f"--jobs={jobs}"] if jobs else [])
    if jobs == 1:
        assert planned("--bazel_options=--jobs=8") == ["--jobs=8"]
        assert_warned(jax(), "allows 1.0 GiB")


def test_a_full_disk_a_quota_and_nfs_name_the_one_setting(run, programs, tmp_path, monkeypatch):
    setting = "JAXLIB_BUILDER_CACHE_DIR"
    write(tmp_path / "mounts", f"/dev/a / ext4 rw 0 0\nhost:/home {tmp_path} nfs4 rw 0 0\n")
    assert_warned(run("--dry_run"), "NFS", setting)
    write(tmp_path / "mounts", f"tmpfs {tmp_path} tmpfs rw,noexec 0 0\n")
    assert_refused(run("--dry_run"), "noexec", setting)
    write(tmp_path / "mounts")
    write(
        programs / "quota", "Filesystem blocks quota limit\n host:/home 900* 800 1000 6days 1 0 0"
    )
    assert_warned(run("--dry_run"), "quota", "0.0 GiB left", setting)
    monkeypatch.setattr(DiskUse, "__init__", lambda use: vars(use).update(size=2**60, files=1))
    assert_warned(run("--dry_run"), f"can need {2**31}.0 GiB", setting)
    assert_warned(run("--dry_run", "--disk_cache="), f"can need {2**30}.0 GiB")
    assert_warned(run("--dry_run", "--bazel_startup_options=--output_base=/x"), "--output_base")


def test_a_byte_order_mark_that_spoils_an_rc_file_is_refused(jax, tmp_path):
    assert_quiet(jax())
    rc = tmp_path / BUILD / ".bazelrc"
    text = rc.read_text()
    rc.write_text(f"# Bazel loses nothing here.\n{text}", encoding="utf-8-sig")
    assert_quiet(jax())
    rc.write_text(text, encoding="utf-8-sig")
    assert_refused(jax(), f"{rc} starts with a UTF-8 byte order mark")
    rc.write_text(f"{text}try-import %workspace%/user.bazelrc\n")
    rc.with_name("user.bazelrc").write_text("build --copt=-O3\n", encoding="utf-16")
    assert_refused(jax(), "user.bazelrc starts with a UTF-16 byte order mark")


def test_a_stamp_that_would_be_dropped_from_a_final_version_is_refused(run, jax):
    assert_refused(run("--dry_run", "--wheel_version_suffix=rc1"), "--wheel_type=release")
    candidate = ("--wheel_type=release", "--wheel_version_suffix=rc1")
    assert_refused(jax(*candidate, generation=RUN), "cannot add rc1")


def test_options_that_build_py_would_split_are_refused(jax):
    several = "--bazel_options=--define=a=b --config=nonccl"
    assert_refused(jax(several), "no shell splits it")
    assert_warned(jax(several, "--skip_checks"), "no shell splits it")
