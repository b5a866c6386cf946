import re
import sys

import pytest

from jaxlib_builder.binaries.gpu import usable_on
from jaxlib_builder.store.locks import locked_versions
from jaxlib_builder.targets.cuda import gpu_code_of, parse_capabilities
from jaxlib_builder.workspaces.kernels import cpu, rocm
from support import BOTH, CHECKOUT, snapshot
from support.gpus import NVIDIA_GPUS

ROCM = "--wheels=jaxlib,jax-rocm-plugin"


def names(toolchains):
    return {toolchain["name"] for toolchain in toolchains}


def variables(planned):
    prefix = "--repo_env="
    return dict(o.removeprefix(prefix).split("=", 1) for o in planned["options"] if prefix in o)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def hip(root, major=6, minor=4):
    version = f"#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR {minor}\n"
    return write(root, {"include/hip/hip_version.h": version, "include/hip/hip_runtime_api.h": ""})


def toolkit(root, version=12060):
    programs = ("bin/nvcc", "bin/cudafe++", "bin/fatbinary", "bin/ptxas", "nvvm/bin/cicc")
    data = ("lib64/libcudart_static.a", "nvvm/libdevice/libdevice.10.bc")
    empty = dict.fromkeys((*programs, *data, "include/cuda_runtime_api.h"), "")
    return write(root, {**empty, "include/cuda.h": f"#define CUDA_VERSION {version}\n"})


@pytest.fixture
def places(tmp_path, monkeypatch):
    """Stand-ins for /opt/rocm and /usr, as yet empty."""
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setattr(rocm, "USUAL_PLACES", (tmp_path / "opt" / "rocm", tmp_path / "usr"))
    return rocm.USUAL_PLACES


def test_one_command_builds_every_wheel(plan, workspace):
    planned = plan(BOTH)
    (command,) = planned["commands"]
    assert command[-3:] == ["build", "//plugins:cpu_wheel", "//plugins:cuda_wheel"]
    assert planned["workspace"] == {"kind": "kernels", "path": str(workspace)}
    assert len(set(planned["options"])) == len(planned["options"])
    assert not set(planned["options"]) & set(command)
    assert not {"wheels", "actions"} & planned.keys()


def test_dry_run_writes_nothing(run, tmp_path):
    before = snapshot(tmp_path)
    done = run(BOTH, "--dry_run", "--configure_only", "--output_path=out")
    assert done.status == 0
    assert "--config=cuda" in done.out
    assert snapshot(tmp_path) == before


def test_defaults(plan):
    options = plan(BOTH)["options"]
    capabilities = "sm_75,compute_80,sm_90,sm_100,compute_120"
    assert f"--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES={capabilities}" in options


def test_without_bindings_no_python_is_fetched_and_every_python_has_one_plan(plan):
    planned = plan(BOTH, "--python_version=3.11,3.14-ft")
    assert not {"python", "python-ft", "nanobind"} & {t["name"] for t in planned["toolchains"]}
    assert planned["matrix"][0]["options"] == planned["matrix"][1]["options"]


def test_bindings_are_built_for_the_running_python(plan, with_bindings):
    assert variables(plan())["HERMETIC_PYTHON_VERSION"] == f"3.{sys.version_info.minor}"


@pytest.mark.parametrize("compiler", [[], ["--build_cuda_with_clang"]], ids=["nvcc", "clang"])
@pytest.mark.parametrize("release", locked_versions("cuda"))
def test_the_default_list_runs_on_every_gpu_from_turing_on(plan, release, compiler):
    planned = plan(BOTH, f"--cuda_version={release}", *compiler)
    code = gpu_code_of(parse_capabilities(variables(planned)["HERMETIC_CUDA_COMPUTE_CAPABILITIES"]))
    assert [gpu for gpu in NVIDIA_GPUS if not usable_on(code, gpu)] == []
    is_clang_19 = bool(compiler) and release.startswith("12.")
    assert ("sm_100" in code.sass) != is_clang_19


@pytest.mark.parametrize(
    ("file", "line", "is_stood_in_for"),
    [
        ("WORKSPACE", "# No rules_python.", True),
        ("WORKSPACE", 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")', True),
        ("WORKSPACE", 'http_archive(\n    name = "rules_python",\n)', False),
        ("WORKSPACE", 'load("//third_party:deps.bzl", "dependencies")', False),
        (".bazelrc", "common --override_repository=rules_python=/mine", False),
    ],
)
def test_no_stand_in_hides_a_workspaces_rules_python(plan, workspace, file, line, is_stood_in_for):
    (workspace / "toolchains" / "stand_ins" / "rules_python").mkdir(parents=True, exist_ok=True)
    with (workspace / file).open("a") as text:
        text.write(f"\n{line}\n")
    assert any("rules_python=" in option for option in plan()["options"]) == is_stood_in_for


def test_a_hip_that_is_too_old_is_refused(run, tmp_path):
    done = run(ROCM, "--dry_run", f"--rocm_path={hip(tmp_path / 'hip', 5, 1)}")
    assert done.status != 0
    assert "5.2 or later" in " ".join(done.err.split())


def test_cuda_is_fetched_and_configured_only_for_its_wheel(plan):
    cpu, both = plan(), plan(BOTH)
    assert names(both["toolchains"]) - names(cpu["toolchains"]) == {"cuda", "cuda-math"}
    added = set(both["options"]) - set(cpu["options"])
    assert set(cpu["options"]) < set(both["options"])
    assert all("cuda" in option.split("=/")[0].lower() for option in added)


def test_options_do_not_depend_on_how_the_wheels_are_listed(plan):
    assert plan("--wheels=cuda-plugin, jaxlib,jaxlib,")["options"] == plan(BOTH)["options"]


@pytest.mark.parametrize(
    ("features", "configs"),
    [("release", ["avx_posix"]), ("native", ["native_arch_posix"]), ("default", [])],
)
def test_cpu_features(plan, features, configs):
    options = plan(f"--target_cpu_features={features}")["options"]
    assert [o for o in options if o.endswith("_posix")] == [f"--config={c}" for c in configs]


def test_the_configs_in_bazelrc_are_those_that_plans_use(plan, tmp_path):
    others = (f"{BOTH},jax-rocm-plugin", "--target_cpu_features=native", "--build_cuda_with_clang")
    options = (
        plan(BOTH, "--config=asan")["options"]
        + plan(*others, f"--rocm_path={hip(tmp_path)}")["options"]
    )
    used = {option.removeprefix("--config=") for option in options if "--config=" in option}
    assert used == set(re.findall(r"^\w+:(\w+)", (CHECKOUT / ".bazelrc").read_text(), re.MULTILINE))


def test_users_options_come_last_and_whole(plan):
    users = ["--config=clang", "--copt=-Xclang", "--copt=-DA=$B 'c'", "--copt=-Xclang"]
    options = plan(*(f"--bazel_options={option}" for option in ["", *users]))["options"]
    assert options[-4:] == users
    assert options.count("--config=clang") == 1


def test_startup_options_precede_the_verb(plan):
    (command,) = plan("--bazel_startup_options=--nohome_rc", "--bazel_startup_options=")["commands"]
    assert command[-3:-1] == ["--nohome_rc", "build"]


def test_a_given_bazel_replaces_the_locked_one(plan, workspace):
    (workspace / "my bazel").touch(0o755)
    planned = plan("--bazel_path=my bazel")
    assert planned["commands"] == [[str(workspace / "my bazel"), "build", "//plugins:cpu_wheel"]]
    assert "bazel" not in names(planned["toolchains"])


def test_the_workspace_is_found_from_below_or_by_flag(plan, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace / "plugins" / "python")
    assert plan()["workspace"]["path"] == str(workspace)
    monkeypatch.chdir(tmp_path)
    assert plan("--workspace", "workspace")["workspace"]["path"] == str(workspace)


def test_files_saved_on_windows_read_the_same(plan, workspace):
    expected = plan(BOTH)
    for name in ("pyproject.toml", "plugins/python/pyproject.toml", ".bazelversion"):
        path = workspace / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert plan(BOTH) == expected


def test_native_builds_on_different_cpus_share_no_cache_entry(plan, monkeypatch):
    def options(identity, *arguments):
        monkeypatch.setattr(cpu, "cpu_identity", lambda: identity)
        return plan(*arguments)["options"]

    native = "--target_cpu_features=native"
    assert options("a", native) != options("b", native)
    assert any(option.endswith("+no-remote-exec") for option in options("a", native))
    assert options("a") == options("b")


def test_mkl_is_a_config_and_a_toolchain_unless_disabled(plan):
    default, disabled = plan(), plan("--disable_mkl_dnn")
    assert names(default["toolchains"]) - names(disabled["toolchains"]) == {"mkl"}
    dropped = {option.split("=/")[0] for option in {*default["options"]} - {*disabled["options"]}}
    assert dropped == {"--config=mkl_open_source_only", "--repo_env=HERMETIC_MKL_ROOT"}


@pytest.mark.parametrize(
    ("flag", "release"),
    [
        ("--cuda_major_version=12", "12.9"),
        ("--cuda_major_version=13", "13.0"),
        ("--cuda_version=13", "13.0"),
        ("--cuda_version=12.8.1", "12.8"),
        ("--bazel_options=--repo_env=HERMETIC_CUDA_VERSION=13.2.0", "13.2"),
    ],
)
def test_the_toolkit_and_its_math_headers_follow_the_version(plan, flag, release):
    chosen = variables(plan(BOTH, flag))
    assert f"/cuda-{release}-" in chosen["HERMETIC_CUDA_ROOT"]
    assert f"/cuda-math-{release}-" in chosen["HERMETIC_CUDA_MATH_ROOT"]


@pytest.mark.parametrize(
    ("major", "newest", "newer_clang"), [(12, "compute_90", False), (13, "compute_120", True)]
)
def test_the_default_list_suits_the_clang_that_compiles_it(plan, major, newest, newer_clang):
    planned = plan(BOTH, "--build_cuda_with_clang", f"--cuda_major_version={major}")
    assert variables(planned)["HERMETIC_CUDA_COMPUTE_CAPABILITIES"].endswith(newest)
    assert ("cuda-clang" in names(planned["toolchains"])) == newer_clang


def test_a_local_toolkit_replaces_the_locked_one_and_sets_the_defaults(plan, tmp_path):
    planned = plan(BOTH, f"--cuda_path={toolkit(tmp_path / 'cuda')}")
    assert "cuda" not in names(planned["toolchains"])
    assert variables(planned)["HERMETIC_CUDA_ROOT"] == str(tmp_path / "cuda")
    assert "/cuda-math-12.8-" in variables(planned)["HERMETIC_CUDA_MATH_ROOT"]
    assert variables(planned)["HERMETIC_CUDA_COMPUTE_CAPABILITIES"].endswith("compute_90")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([BOTH, "--cuda_version=11.8"], "only for 12.8, 12.9, 13.0"),
        ([BOTH, "--cuda_version=latest"], "not a CUDA version"),
        ([BOTH, "--cuda_major_version=11"], "12 or 13"),
        ([BOTH, "--cuda_major_version=13", "--cuda_version=12.9"], "disagree"),
        ([BOTH, "--cuda_path=hip"], "lacks include/cuda.h"),
        ([BOTH, "--cuda_path=old"], "not from CUDA 12 or 13"),
        ([BOTH, "--cuda_path=cuda", "--cuda_major_version=13"], "is 12.6"),
        ([ROCM], "apt-get install libamdhip64-dev"),
        ([ROCM, "--rocm_path=cuda"], "lacks include/hip/hip_runtime_api.h"),
        ([ROCM, "--rocm_path=hip", "--rocm_version=7"], "holds ROCm 6.4"),
        ([ROCM, "--rocm_path=hip", "--rocm_version=../x"], "not a ROCm version"),
        (["--python_version=3.12-ft"], "3.13-ft, 3.14-ft"),
        (["--wheel_type=release", "--wheel_version_suffix=!"], "'0.1.0!'"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(run, workspace, places, arguments, expected):
    hip(workspace / "hip"), toolkit(workspace / "cuda"), toolkit(workspace / "old", 11080)
    done = run("--dry_run", *arguments)
    assert done.status == 2
    assert expected in " ".join(done.err.split())


def test_faults_in_several_toolchains_are_reported_together(run, places):
    cuda = ("--cuda_version=10", "--cuda_compute_capabilities=banana")
    others = ("--python_version=3.9", "--rocm_amdgpu_targets=gfx1250")
    done = run(f"{BOTH},jax-rocm-plugin,nope", "--dry_run", *cuda, *others)
    faults = ("'nope'", "'3.9'", "cuda '10'", "'banana'", "HIP headers", "gfx1250")
    assert [fault for fault in faults if fault in done.err] == list(faults)


def test_where_rocm_is_looked_for(plan, places, tmp_path, monkeypatch):
    def found(*arguments):
        return variables(plan(ROCM, *arguments))["ROCM_PATH"]

    default, system = places
    assert str(hip(system, 5)) == found()
    assert str(hip(default)) == found() == found("--rocm_version=60")
    assert str(hip(default.with_name("rocm-7.1.0"), 7, 1)) == found("--rocm_version=7.1.0")
    monkeypatch.setenv("ROCM_PATH", str(hip(tmp_path / "variable")))
    assert found() == str(tmp_path / "variable")
    assert found(f"--rocm_path={system}") == str(system)


def test_rocms_missing_math_headers(run, places):
    hip(places[0])
    done = run(ROCM, "--dry_run", "--json")
    assert "without hipBLAS and hipSOLVER" in done.err
    write(places[0], {"include/hipblas/hipblas.h": "", "include/hipsolver/hipsolver.h": ""})
    assert "warning" not in run(ROCM, "--dry_run").err


@pytest.mark.parametrize("flag", ["--cudnn_version=9.8.0", "--disable_nccl", "--local_xla_path=."])
def test_a_flag_for_jax_gets_a_warning_and_changes_nothing(run, plan, flag):
    done = run(BOTH, "--dry_run", "--json", flag)
    assert f"{flag.partition('=')[0]} has no effect in a kernel workspace" in done.err
    assert done.json["options"] == plan(BOTH)["options"]


@pytest.mark.parametrize(
    ("requirement", "headers"),
    [("jaxlib>=0.7", "0.7.0"), ("jaxlib==0.10.2", "0.10.2"), ("jaxlib>=0.5.2", "0.5.1")],
)
def test_the_headers_are_those_of_the_oldest_jaxlib(plan, workspace, requirement, headers):
    project = workspace / "plugins" / "python" / "pyproject.toml"
    project.write_text(project.read_text().replace('jax>=0.6.2", "jaxlib>=0.6.2', requirement))
    assert {"name": "xla-ffi", "version": headers} in plan()["toolchains"]
