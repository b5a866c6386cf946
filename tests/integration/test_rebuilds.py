"""What each change compiles, by Bazel's own log."""

import json
import os
import re

import pytest

from jaxlib_builder.files import sha256_of
from support import BOTH, members_of
from support.clone import run, toolchain

BINDING = [
    "external/hermetic_nanobind/site-packages/nanobind/src/nb_combined.cpp",
    "plugins/runtime/module.cc",
]
CPU = ["plugins/cpu/linalg.cc", "plugins/cpu/prng.cc"]
GPU = ["plugins/gpu/launch.cu", "plugins/gpu/linalg.cc", "plugins/gpu/prng.cc"]


def test_the_main_job_publishes_two_wheels(clone, first_builds):
    cpu, cuda = first_builds[1]["wheels"]
    assert (cpu["selector"], cuda["selector"]) == ("jaxlib", "jax-cuda-plugin")
    for wheel, pattern in ((cpu, "jaxlib_kernels-*.whl"), (cuda, "jaxlib_kernels_cuda12-*.whl")):
        (path,) = (clone.root / "dist").glob(pattern)
        assert (str(path), sha256_of(path)) == (wheel["path"], wheel["sha256"])


def test_adding_the_plugin_compiles_only_its_sources(first_builds):
    cpu_only, both = first_builds
    assert cpu_only["actions"]["compiled"] == sorted(BINDING + CPU)
    assert both["actions"]["compiled"] == GPU
    assert both["wheels"][0]["sha256"] == cpu_only["wheels"][0]["sha256"]


def test_running_again_does_nothing(clone):
    actions = clone.build(BOTH)["actions"]
    assert (actions["executed"], actions["compiled"]) == (0, [])


def test_dropping_the_plugin_and_back_compiles_nothing(clone):
    assert clone.compiled("--wheels=jaxlib") == []
    assert clone.compiled(BOTH) == []


def test_the_users_shell_causes_no_rebuild(clone):
    shell = {**os.environ, "PATH": "/nowhere", "CC": "/bin/false", "CFLAGS": "-x", "LANG": "C"}
    assert clone.compiled(BOTH, env=shell) == []


def test_other_architectures_compile_only_device_code(clone, tmp_path):
    capabilities = "--cuda_compute_capabilities=sm_86,compute_90a,sm_100f"
    report = clone.build(BOTH, capabilities, f"--output_path={tmp_path}")
    assert report["actions"]["compiled"] == ["plugins/gpu/launch.cu"]
    expected = {"sass": ["sm_86", "sm_90a", "sm_100f"], "ptx": ["sm_90a"]}
    assert report["wheels"][1]["gpu_code"] == expected


def test_another_python_compiles_only_the_binding(clone, tmp_path, wheels):
    version = "3.13" if "cp314" in wheels["jaxlib"].name else "3.14"
    report = clone.build(BOTH, f"--python_version={version}", f"--output_path={tmp_path}")
    assert report["actions"]["compiled"] == BINDING

    cuda_wheel = report["wheels"][1]["path"]
    assert f"-cp{version.replace('.', '')}-" in cuda_wheel
    python = toolchain("python", version) / "bin" / "python3"
    run(python, "-B", "-m", "zipfile", "-e", cuda_wheel, tmp_path)
    code = "from jaxlib_kernels_cuda12 import _kernels; print(len(_kernels.handlers()))"
    assert run(python, "-B", "-c", code, cwd=tmp_path).stdout == "2\n"


@pytest.mark.parametrize("form", ["compact", "binary", "json"])
def test_an_edit_compiles_its_source_whichever_log_the_user_asks_for(clone, tmp_path, form):
    log, events = tmp_path / "log", tmp_path / "events"
    options = [
        f"--bazel_options=--execution_log_{form}_file={log}",
        f"--bazel_options=--build_event_json_file={events}",
        f"--bazel_options=--disk_cache={tmp_path / 'cache'}",
    ]
    with clone.edited(CPU[0], lambda text: text + f"// {form}\n"):
        assert clone.compiled(BOTH, *options) == [CPU[0]]
        assert log.stat().st_size and events.stat().st_size  # noqa: PT018
    clone.build(BOTH)
    with (
        clone.edited(CPU[0], lambda text: text + f"// {form}\n"),
        clone.edited(CPU[1], lambda text: text + f"// {form}\n"),
    ):
        actions = clone.build(BOTH, *options)["actions"]
    assert actions["compiled"] == [CPU[1]]
    assert actions["cached"] >= 1


def test_plain_bazel_shares_the_options_and_the_cache(clone, wheels):
    bazel = toolchain("bazel")
    plain = (bazel / "bin" / "bazel-real", f"--install_base={bazel / 'install_base'}")
    done = run(*plain, "build", "//plugins:cpu_wheel", "//plugins:cuda_wheel", cwd=clone.root)
    assert re.search(r"INFO: 1 process: .*1 internal", done.stderr), done.stderr
    assert "discarding analysis cache" not in done.stderr
    built = clone.root / "bazel-bin" / "plugins" / "cuda_wheel" / wheels["jax-cuda-plugin"].name
    assert built.read_bytes() == wheels["jax-cuda-plugin"].read_bytes()


def test_cpu_features_change_the_code_and_the_record(clone, tmp_path, wheels):
    report = clone.build("--target_cpu_features=default", f"--output_path={tmp_path}")
    objdump = toolchain("clang") / "bin" / "llvm-objdump"
    for wheel, copts in ((report["wheels"][0]["path"], []), (wheels["jaxlib"], ["-mavx"])):
        members = {name.rpartition(".")[2]: data for name, data in members_of(wheel).items()}
        assert json.loads(members["json"])["options"]["copts"] == copts
        (tmp_path / "module").write_bytes(members["so"])
        assert ("%ymm" in run(objdump, "-d", tmp_path / "module").stdout) == bool(copts)
