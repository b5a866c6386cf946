"""Which changes and options --prebuilt_xla accepts, and which it refuses."""

import shlex

import pytest

from support import BOTH, snapshot
from support.prebuilt_jax import VERSION, XLA_COMMIT, named_files
from support.releases import commit_all

JAXLIB, PLUGIN_ALONE = "--wheels=jaxlib", "--wheels=jax-cuda-plugin"
FULL_BUILD = "jaxlib-builder build --wheels="


def test_a_dry_run_names_the_modules_and_writes_nothing(accepted, base, tmp_path):
    before = snapshot(tmp_path)
    for said in (accepted(BOTH), accepted(BOTH, f"--prebuilt_xla={base}")):
        assert f"Compiling _dense, _banded; the rest is that of jaxlib {VERSION}." in said
        assert "Compiling _fill, _versions;" in said
    assert snapshot(tmp_path) == before


def test_each_change_to_a_reused_part_is_named(jax, refusal):
    jax.replace("third_party/xla/revision.bzl", XLA_COMMIT, "f" * 40)
    jax.replace("jaxlib/tools/build_wheel.py", "return [", "return [None] + [")
    edited = [".bazelrc", "WORKSPACE", "third_party/xla/faster.patch", "jaxlib/jax.bzl"]
    edited += ["jaxlib/core.cc", "jaxlib/core_windows.cc", "jaxlib/shared.h", "jaxlib/setup.py"]
    found_by_a_glob = ["jaxlib/passes/new.cc", "jaxlib/passes/ignored.tmp.cc"]
    for name in (*edited, *found_by_a_glob, "jaxlib/cpu/dense.cc"):
        jax.append(name)
    others = ["third_party/xla/revision.bzl", "jaxlib/tools/build_wheel.py"]
    assert named_files(refusal()) == sorted([*edited, *found_by_a_glob, *others])


def test_changes_that_no_reused_part_holds_are_accepted(jax, accepted):
    kernels = ["jaxlib/cpu/dense.cc", "jaxlib/cpu/dense_kernels.h", "jaxlib/kernel_helpers.h"]
    kernels += ["jaxlib/gpu/fill.cc", "jaxlib/gpu/fill.cu.cc", "jaxlib/cuda/versions.cc"]
    python = ["jax/linalg.py", "jax/version.py", "jaxlib/dense.py", "jaxlib/cpu/_dense.pyi"]
    unshipped = ["docs/index.md", "tests/dense_test.py", "jaxlib/core_test.cc", "jaxlib/README.md"]
    for_amd = ["jaxlib/rocm/hip.cc", "jaxlib/rocm/BUILD", "jax_plugins/rocm/setup.py"]
    litter = ["jaxlib/core.cc~", "jaxlib/passes/fold.cc.orig", "jaxlib/__pycache__/dense.pyc"]
    comments_only = ["jaxlib/BUILD", "jaxlib/cuda/BUILD", "jaxlib/tools/BUILD.bazel"]
    for name in (*kernels, *python, *unshipped, *for_amd, *litter, *comments_only):
        jax.append(name)
    jax.replace("jaxlib/BUILD", 'hdrs = ["kernel_helpers.h"]', 'hdrs = ["kernel_helpers.h", "b.h"]')
    jax.replace("jaxlib/BUILD", 'name = "shared",', 'name = "shared", visibility = [":x"],')
    jax.add_module("_extra")
    jax.add_python("extra.py")
    assert "Compiling _dense, _banded, _extra;" in accepted(BOTH)
    commit_all(jax.root)
    accepted(BOTH)


OPTIONS = 'CORE_OPTIONS = ["-DTHREADS=4"]'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("copts = CORE_OPTIONS", 'copts = CORE_OPTIONS + ["-O0"]'),
        ("THREADS=4", "THREADS=8"),
        (OPTIONS, f'{OPTIONS}\nCORE_OPTIONS += ["-O0"]'),
        (OPTIONS, f'{OPTIONS}\nCORE_OPTIONS.append("-O0")'),
        ('name = "shared",', 'name = "shared", defines = ["WIDE"],'),
        ('name = "shared",', 'name = "renamed",'),
        ('":passes",', '":passes", "//jaxlib/cpu:dense_kernels",'),
        ("os:windows", "os:linux"),
        ("package(", 'package(features = ["thin_lto"], '),
        ('"@rules_cc//cc:cc_library.bzl"', '"@xla//xla:rules.bzl"'),
    ],
)
def test_another_definition_of_a_reused_target_is_refused(jax, refusal, old, new):
    jax.replace("jaxlib/BUILD", old, new)
    assert named_files(refusal()) == ["jaxlib/BUILD"]


def test_deleted_files_count(jax, accepted, refusal):
    for name in ("jaxlib/core_test.cc", "jaxlib/README.md", "jaxlib/rocm/hip.cc"):
        (jax.root / name).unlink()
    accepted(BOTH)
    needed = ["jaxlib/dense.py", "jaxlib/passes/fold.cc", "third_party/xla/faster.patch"]
    jax.git("rm", *needed)
    assert named_files(refusal()) == needed


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_status_hides_counts(jax, refusal, flag):
    jax.git("update-index", flag, "jaxlib/core.cc")
    jax.append("jaxlib/core.cc")
    assert jax.git("status", "--porcelain") == ""
    assert named_files(refusal()) == ["jaxlib/core.cc"]


def test_a_committed_change_counts_until_it_is_undone(jax, accepted, refusal):
    jax.append("jaxlib/core.cc")
    commit_all(jax.root)
    assert named_files(refusal()) == ["jaxlib/core.cc"]
    jax.git("restore", f"--source={jax.release}", "jaxlib/core.cc")
    accepted()


def test_line_endings_that_git_converts_are_no_change(jax, configure):
    jax.git("config", "core.autocrlf", "true")
    jax.git("rm", "-r", "--quiet", ".")
    jax.git("reset", "--hard")
    assert b"\r\n" in (jax.root / "jaxlib/core.cc").read_bytes()
    done = configure(BOTH)
    assert done.status == 0, done.err


def test_a_change_counts_only_for_the_wheels_that_it_reaches(jax, accepted, refusal):
    of_pjrt = ["jax_plugins/cuda/__init__.py", "jax_plugins/cuda/pjrt.cc"]
    of_plugin = ["jax_plugins/cuda/plugin_setup.py", "jaxlib/gpu/jit.cc", "jaxlib/gpu/vendor.h"]
    for name in (*of_pjrt, *of_plugin):
        jax.append(name)
    accepted(JAXLIB)
    assert named_files(refusal(PLUGIN_ALONE)) == [*of_pjrt, *of_plugin]


@pytest.mark.parametrize(
    ("file", "dependency"),
    [("jaxlib/cpu/BUILD", '"@nanobind"'), ("jaxlib/BUILD", '"@com_google_absl//absl/status"')],
)
def test_a_module_that_comes_to_need_xla_is_refused(jax, refusal, file, dependency):
    jax.replace(file, dependency, f'{dependency}, "@xla//xla/service:compiler"')
    said = refusal()
    assert named_files(said) == [file]
    assert "_dense is reused because it needs @xla//xla/service:compiler" in said


def test_a_new_module_that_needs_xla_is_refused(jax, refusal):
    jax.add_module("_extra")
    jax.replace("jaxlib/cpu/BUILD", '["@nanobind"]', '["@xla//xla/service:compiler"]')
    assert "_extra is reused because it needs @xla//xla/service:compiler" in refusal()


def test_a_module_that_stops_needing_xla_is_compiled(jax, accepted):
    jax.replace("jaxlib/cuda/BUILD", '"@xla//xla/stream_executor:assembler",', "")
    jax.append("jaxlib/gpu/vendor.h")
    assert "Compiling _fill, _versions, _jit;" in accepted(BOTH)


def test_a_module_for_tests_is_not_compiled(jax, accepted):
    jax.append("jaxlib/cpu/BUILD", 'nanobind_extension(name = "_probe", testonly = True)\n')
    assert "Compiling _dense, _banded;" in accepted()


def test_a_module_is_compiled_even_if_no_wheel_is_seen_to_hold_it(jax, accepted):
    jax.replace("jaxlib/BUILD", '"//jaxlib/cpu:_banded",', "")
    jax.append("jaxlib/cpu/banded.cc")
    assert "Compiling _dense, _banded;" in accepted()


def test_bzl_files_that_load_each_other_are_left_to_bazel(jax, accepted, tmp_path):
    for name, other in ("ab", "ba"):
        jax.append(f"jaxlib/cpu/{name}.bzl", f'load(":{other}.bzl", "{other}")\n')
    jax.replace("jaxlib/cpu/BUILD", "package(", 'load(":a.bzl", "a")\npackage(')
    jax.replace("jaxlib/cpu/BUILD", '["-fexceptions"]', "a")
    jax.write_jaxlib(tmp_path / "later", commit=commit_all(jax.root))
    accepted(f"--prebuilt_xla={tmp_path}/later")


def test_a_build_file_that_cannot_be_read_is_named(jax, refusal):
    jax.append("jaxlib/cpu/BUILD", "cc_library(\n")
    assert f"Cannot read {jax.root}/jaxlib/cpu/BUILD" in refusal()


def test_a_long_list_of_changes_is_cut_short(jax, refusal):
    for number in range(40):
        jax.append(f"jaxlib/passes/{number}.cc")
    said = refusal()
    assert f"and {40 - len(named_files(said))} more" in said


@pytest.mark.parametrize("source", ["flag", "file"])
def test_the_command_in_a_refusal_is_that_of_the_full_build(jax, run, source):
    jax.append("jaxlib/core.cc")
    flags = [BOTH, "--skip_checks", "--output_path=my wheels", "--bazel_options=--copt=-DA='b c'"]
    if source == "file":
        jax.append("jaxlib-builder.toml", "prebuilt_xla = true\n")
    said = run("--dry_run", *flags, *["--prebuilt_xla"] * (source == "flag")).err
    command = shlex.split(said[said.index(FULL_BUILD) :].splitlines()[0])
    full = run(*command[1:], "--dry_run", "--json").json
    assert "--copt=-DA='b c'" in full["options"]
    assert "//jaxlib/tools:jax_cuda12_pjrt_wheel" in full["commands"][0]
    assert f"--output_path={jax.root}/my wheels" in command


@pytest.mark.parametrize(
    "flags",
    [
        ["--disable_nccl", "--disable_mkl_dnn", "--cudnn_version=9.5.1", "--nccl_version=2.27"],
        ["--local_xla_path=.", "--target_cpu=aarch64", "--target_cpu_features=default"],
        ["--bazel_options=--config=nonccl", "--bazel_options=--define=threads=off"],
        ["--bazel_options=--override_repository=xla=/xla"],
        ["--bazel_options=--@xla//xla:fast", "--bazel_options=--copt=-fsanitize=address"],
    ],
    ids=lambda flags: flags[0],
)
def test_options_that_only_reach_xla_are_refused(refusal, flags):
    said = refusal(BOTH, *flags)
    (complaint,) = (line for line in said.splitlines() if "only take effect in XLA" in line)
    for flag in flags:
        assert flag.removeprefix("--bazel_options=").partition("=")[0] in complaint
    assert FULL_BUILD in said


def test_such_options_are_refused_in_rc_files_and_variables_too(jax, refusal, monkeypatch):
    jax.append(".bazelrc.user", "build --override_repository xla=/my/xla --config=nonccl\n")
    jax.append("../.bazelrc", "build --repo_env HERMETIC_NCCL_VERSION=2.27\n")
    monkeypatch.setenv("JAXCI_XLA_GIT_DIR", "/my/xla")
    said = refusal()
    for named in ("xla=/my/xla", "--config=nonccl", "HERMETIC_NCCL_VERSION", "JAXCI_XLA_GIT_DIR"):
        assert named in said


def test_the_users_own_compiler_options_are_followed(jax, accepted):
    jax.append(".bazelrc.user", "build --config=mine\nbuild:mine --copt=-DMINE\n")
    said = accepted()
    assert f"import {jax.root}/.bazelrc.user" in said
    assert "Only the compiled modules follow --copt" in said


def test_wheels_and_versions_that_cannot_be_had_are_refused(refusal):
    assert "not jax-cuda-pjrt" in refusal(f"{BOTH},jax-cuda-pjrt")
    assert "not jax-rocm-plugin" in refusal("--wheels=jax-rocm-plugin")
    assert "--wheel_type" in refusal("--wheel_type=release")
    assert "--wheel_version_suffix" in refusal("--wheel_version_suffix=a/b")


def test_gpu_architectures_are_the_checkouts_and_reach_only_what_is_compiled(accepted):
    by_default, chosen = accepted(BOTH), accepted(BOTH, "--cuda_compute_capabilities=sm_86")
    assert "CAPABILITIES=sm_80,compute_90" in by_default
    assert "CAPABILITIES=sm_80,compute_90" in accepted(BOTH, "--cuda_version=12.8")
    assert "CAPABILITIES=sm_86\n" in chosen
    assert "Only the compiled modules" in chosen
    assert "Only the compiled modules" not in by_default
