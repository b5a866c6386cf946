import re
import sys

import pytest

from support import BOTH, CHECKOUT, snapshot


def names(toolchains):
    return {toolchain["name"] for toolchain in toolchains}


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
    assert f"--repo_env=HERMETIC_PYTHON_VERSION=3.{sys.version_info.minor}" in options
    assert "--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES=sm_75,sm_80,sm_90,compute_120" in options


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


def test_the_configs_in_bazelrc_are_those_that_plans_use(plan):
    options = (
        plan(BOTH)["options"]
        + plan(BOTH, "--target_cpu_features=native", "--build_cuda_with_clang")["options"]
    )
    used = {"rocm"} | {
        option.removeprefix("--config=") for option in options if "--config=" in option
    }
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
