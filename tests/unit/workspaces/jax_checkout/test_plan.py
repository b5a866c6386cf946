"""Plans for JAX checkouts."""

import dataclasses
from pathlib import Path

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store import probes
from support import snapshot
from support.jax_shaped import BUILD, EITHER, GENERATIONS, RUN

TRIO = "--wheels=jaxlib,jax-cuda-plugin,jax-cuda-pjrt"
TOOLS = "//jaxlib/tools:"


def each(*generations):
    return pytest.mark.parametrize("generation", generations or GENERATIONS)


def configs(plan):
    return [o.removeprefix("--config=") for o in plan["options"] if o.startswith("--config=")]


def be_on(monkeypatch, system, machine):
    host = dataclasses.replace(Host.current(), system=system, machine=machine)
    monkeypatch.setattr(Host, "current", lambda: host)


@each()
def test_a_dry_run_shows_the_cuda_options_and_changes_nothing(plan, workspace, tmp_path):
    (workspace / ".jax_configure.bazelrc").write_text("build --mine\n")
    before = snapshot(tmp_path)
    options = plan(TRIO, "--cudnn_version=9.5.1")["options"]
    assert "--repo_env=HERMETIC_CUDNN_VERSION=9.5.1" in options
    assert len(set(options)) == len(options)
    assert snapshot(tmp_path) == before


@each()
@pytest.mark.parametrize("dry_run", [["--dry_run"], []])
def test_an_editable_build_never_replaces_the_sources(run, workspace, dry_run):
    before = snapshot(workspace)
    done = run("--editable", "--output_path=.", "--python_version=3.12", "--skip_checks", *dry_run)
    assert done.status == 2
    assert f"would replace {workspace / 'jaxlib'}" in done.err
    assert snapshot(workspace) == before


@each(RUN, EITHER)
def test_programs_are_built_at_once_and_run_into_fresh_folders(plan, tmp_path):
    build, *runs = plan(TRIO, "--cuda_version=12.6")["commands"]
    programs = ["build_wheel", "build_gpu_kernels_wheel", "build_gpu_plugin_wheel"]
    assert build[1:] == ["build", *(TOOLS + name for name in programs)]
    assert [run[1:4] for run in runs] == [["run", TOOLS + name, "--"] for name in programs]
    assert runs[1][5:] == [
        *("--cpu=x86_64", "--enable-cuda=True", "--platform_version=12"),
        "--jaxlib_git_hash=c0ffee",
    ]
    folders = {Path(run[4].removeprefix("--output_path=")) for run in runs}
    assert len(folders) == 3
    assert all(folder.is_relative_to(tmp_path / "cache") for folder in folders)


@pytest.mark.parametrize(
    ("generation", "arguments", "label"),
    [
        (EITHER, "--wheels=cuda-plugin --use_new_wheel_build_rule", "jax_cuda_plugin_wheel"),
        (BUILD, "--wheels=cuda-plugin", "jax_cuda12_plugin_wheel"),
        (BUILD, "--wheels=cuda-pjrt --cuda_version=13.0", "jax_cuda13_pjrt_wheel"),
        (BUILD, "--wheels=rocm-plugin --editable", "jax_rocm_plugin_wheel_editable"),
        (BUILD, "--wheels=oneapi-pjrt", "jax_oneapi_pjrt_wheel"),
        (BUILD, "--wheels=mosaic-gpu-cuda", "mosaic_gpu_wheel_cuda12"),
    ],
)
def test_targets_come_from_the_build_files(plan, arguments, label):
    assert [c[1:] for c in plan(*arguments.split())["commands"]] == [["build", TOOLS + label]]


def test_a_fork_is_read_as_it_is(plan, workspace):
    with (workspace / "jaxlib/tools/BUILD.bazel").open("a") as build_file:
        build_file.write('[jax_wheel(name = "jax_cuda%d_plugin_wheel" % v) for v in [14]]\n')
    with (workspace / ".bazelrc").open("a") as rc:
        rc.write("common:cuda14 --repo_env=HERMETIC_CUDA_VERSION=14.0.1\n")
    planned = plan("--wheels=cuda-plugin", "--cuda_version=14.0")
    assert planned["commands"][0][-1] == TOOLS + "jax_cuda14_plugin_wheel"
    assert "--repo_env=HERMETIC_CUDA_VERSION=14.0.1" in planned["options"]


def test_the_pure_wheel_goes_apart(plan):
    assert [command[2:] for command in plan("--wheels=jaxlib,jax")["commands"]] == [
        ["--//jax:build_jaxlib=false", "//:jax_wheel", "//:jax_source_package"],
        [TOOLS + "jaxlib_wheel"],
    ]


def test_stubs_follow_even_the_users_options(plan):
    options = plan(TRIO, "--bazel_options=--config=ci")["options"]
    assert options[-2:] == ["--config=ci", "--config=cuda_libraries_from_stubs"]


def test_held_cuda_options_are_those_of_a_cuda_build(plan):
    assert plan("--keep_cuda_options")["options"] == plan(TRIO)["options"]


def test_the_rocm_rc_file_is_loaded_once(plan):
    planned = plan("--wheels=rocm-plugin", "--rocm_path=/rocm")
    assert planned["imports"] == ["%workspace%/build/rocm/rocm.bazelrc"]
    assert "--repo_env=ROCM_PATH=/rocm" in planned["options"]
    as_ci_does = "--bazel_startup_options=--bazelrc=build/rocm/rocm.bazelrc"
    assert "imports" not in plan("--wheels=rocm-plugin", as_ci_does)


@each(RUN)
def test_the_chosen_clang_overrides_that_of_the_rocm_config(plan, tmp_path):
    options = plan("--wheels=rocm-plugin")["options"]
    assert options[-1] == f"--action_env=CLANG_COMPILER_PATH={tmp_path / 'bin' / 'clang'}"
    assert "--action_env=TF_ROCM_AMDGPU_TARGETS=gfx90a,gfx1100" in options


@pytest.mark.parametrize(
    ("system", "machine", "arguments", "expected"),
    [
        ("Linux", "x86_64", "", "mkl_open_source_only avx_posix"),
        ("Linux", "x86_64", "--target_cpu=x86_64", "mkl_open_source_only avx_posix"),
        ("Linux", "x86_64", "--target_cpu=aarch64", "mkl_aarch64_threadpool"),
        ("Linux", "aarch64", "", "mkl_aarch64_threadpool"),
        ("Linux", "ppc64le", "", "clang_local clang mkl_open_source_only"),
        ("Darwin", "arm64", "", "clang_local clang mkl_open_source_only"),
        ("Darwin", "arm64", "--target_cpu=x86_64", "clang_local clang mkl_open_source_only"),
        ("Darwin", "x86_64", "--disable_mkl_dnn", "clang_local clang avx_posix"),
        ("Windows", "AMD64", "", "clang_local clang mkl_open_source_only avx_windows"),
        ("Windows", "AMD64", "--target_cpu_features=native --disable_mkl", "clang_local clang"),
    ],
)
def test_the_host_decides_the_configs(plan, monkeypatch, system, machine, arguments, expected):
    be_on(monkeypatch, system, machine)
    assert configs(plan(*arguments.split())) == expected.split()


def test_a_build_that_windows_could_not_finish_is_refused(run, plan, monkeypatch):
    be_on(monkeypatch, "Windows", "AMD64")
    monkeypatch.setattr("jaxlib_builder.pipeline.build.preflight", lambda *_: None)
    done = run("--wheels=jaxlib")
    assert (done.status, "--configure_only" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (  # conda-forge
            "build --wheels=cuda-plugin --target_cpu_features default --clang_path clang "
            "--build_cuda_with_clang --cuda_major_version 13 "
            "--bazel_options=--repo_env=ML_WHEEL_TYPE=release",
            "--config=cuda_clang_local --config=cuda13 --config=build_cuda_with_clang "
            "--repo_env=ML_WHEEL_TYPE=release",
        ),
        (  # Spack
            "build --wheels=rocm-plugin --rocm_amdgpu_target=gfx908 "
            "--bazel_startup_options=--nohome_rc",
            "--repo_env=TF_ROCM_AMDGPU_TARGETS=gfx908",
        ),
        (  # EasyBuild
            "build --wheel=cuda-plugin --cuda_version=12.5 --cuda_compute_capabilities=7.0,10.0 "
            "--use_clang=true --clang_path=clang++ --bazel_options=--distdir=/archives "
            "--bazel_startup_options=--output_user_root=/scratch",
            "--repo_env=HERMETIC_CUDA_VERSION=12.5.1 --distdir=/archives "
            "--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES=sm_70,compute_100",
        ),
        (  # NVIDIA
            "build --editable --use_clang --use_new_wheel_build_rule --local_xla_path=/xla",
            "--override_repository=xla=/xla --override_module=xla=/xla",
        ),
        (  # JAX's CI
            "build --python_version=3.13-ft --verbose --detailed_timestamped_log "
            "--bazel_startup_options=",
            "--@rules_python//python/config_settings:py_freethreaded=yes",
        ),
        (
            "build --wheel_type=nightly --wheel_build_date=20250107",
            "--repo_env=ML_WHEEL_TYPE=nightly --repo_env=ML_WHEEL_BUILD_DATE=20250107",
        ),
    ],
)
def test_packagers_command_lines(run, arguments, expected):
    done = run(*arguments.split(), "--dry_run", "--json", "--skip_checks")
    assert set(expected.split()) <= set(done.json["options"]), done.err


@pytest.mark.parametrize("flag", ["--use_clang", "--gcc_path=gcc", "--use_new_wheel_build_rule"])
def test_deprecated_flags_are_accepted_with_a_warning(run, flag):
    done = run("--dry_run", "--skip_checks", flag)
    assert done.status == 0
    assert f"warning: {flag.partition('=')[0]} is deprecated" in done.err


def test_every_problem_is_reported_at_once(refusal):
    said = refusal(
        *("--wheels=cuda-plugin,rocm-plugin,jaxlb", "--python_version=3.9", "--use_clang=false"),
        *("--cuda_compute_capabilities=ampere", "--target_cpu=z80", "--bazel_path=/typo/bazel"),
        "--remote_cache=ftp://cache",
    )
    for cause in ("CUDA and ROCm", "jaxlb", "3.9", "needs clang", "ampere", "z80", "/typo", "URL"):
        assert cause in said


@pytest.mark.parametrize(
    ("generation", "arguments", "cause"),
    [
        (BUILD, "--wheels=cuda-plugin --cuda_version=13.0 --cuda_compute=sm_70", "sm_70"),
        (BUILD, "--wheels=rocm-plugin --rocm_path=/no/rocm", "/no/rocm"),
        (BUILD, "--wheels=mosaic-gpu-cuda --editable", "mosaic_gpu_wheel_cuda12_editable"),
        (BUILD, "--editable --python_version=3.12,3.13", "one Python"),
        (BUILD, "--bazel_options=--repo_env=HERMETIC_PYTHON_VERSION=3.11", "--python_version=3.11"),
        (BUILD, "--target_cpu=aarch64 --target_cpu_features=native", "cross-compiling"),
        (EITHER, "--wheels=cuda-plugin --use_new --cuda_major_version=13", "jax_cuda13_plugin"),
        (RUN, "--python_version=3.13-ft", "requirements_lock_3_13_ft.txt"),
        (RUN, "--wheels=oneapi-plugin", "--config=oneapi"),
    ],
)
def test_a_doomed_build_is_refused(refusal, arguments, cause):
    assert cause in refusal(*arguments.split())


def test_the_options_reach_bazel_whatever_the_rc_files_say(plan, refusal, workspace):
    rc = workspace / ".bazelrc"
    text = rc.read_text()
    rc.write_text(text + "build --repo_env=HERMETIC_PYTHON_VERSION=3.11\n")
    assert "An rc file sets HERMETIC_PYTHON_VERSION=3.11" in refusal()
    rc.write_text(text.replace("try-import", "#"))
    assert f"--bazelrc={workspace / '.jax_configure.bazelrc'}" in plan()["commands"][0]
    assert "would hide" in refusal("--bazel_startup_options=--ignore_all_rc_files")


def test_a_bazel_of_another_version_is_never_used_silently(run, monkeypatch):
    monkeypatch.setattr(probes, "bazel_version", lambda *_: "8.1.0")
    done = run("--dry_run", "--json", "--python_version=3.12")
    assert {"name": "bazel", "version": "7.7.1"} in done.json["toolchains"]
    assert "is Bazel 8.1.0" in done.err


def test_an_old_or_partial_checkout_is_told_what_it_lacks(refusal, workspace):
    (workspace / ".bazelrc").unlink()
    assert "has no .bazelrc" in refusal()
    (workspace / "jax" / "version.py").write_text('_version = "0.4.30"\n')
    assert "0.4.38 or later" in refusal()


@pytest.mark.parametrize(
    ("generation", "arguments", "last_word"),
    [
        (RUN, "--python_version=3.12", "//build:requirements.update"),
        (EITHER, "--python_version=3.13-ft --nightly", "//build:requirements_nightly_ft.update"),
    ],
)
def test_requirements_update_picks_the_target(run, arguments, last_word):
    done = run("requirements_update", "--dry_run", "--json", *arguments.split())
    assert [command[-1] for command in done.json["commands"]] == [last_word]


def test_requirements_update_prefers_the_uv_script(run, workspace):
    (workspace / "build" / "update_requirements_uv.py").touch()
    (command,) = run("requirements_update", "--dry_run", "--json", "--nightly").json["commands"]
    assert command[1:] == ["build/update_requirements_uv.py", "--nightly"]
    assert "every Python" in run("requirements_update", "--dry_run", "--python_version=3.12").err
