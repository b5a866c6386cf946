"""A fresh project's wheels say what was really compiled, or its build fails."""

import json
import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import BOTH, CHECKOUT, members_of
from support.clone import Clone, toolchain
from support.debian import debian_tree
from support.processes import run
from support.projects import write_files
from support.small import disposed

ONE_GPU = "--cuda_compute_capabilities=sm_90"
LIBRARIES = """
cc_library(name = "below", srcs = ["more/below.c"], copts = ["-mbmi2"])
cc_library(
    name = "dispatched",
    srcs = ["more/dispatched.cc"],
    copts = ["-mavx512f"],
    local_defines = ["JAXLIB_BUILDER_DISPATCHED"],
)
gpu_library(name = "device", srcs = ["more/device.cu"], copts = ["-mfma"])

kernel_wheels("""
SOURCES = {
    "more/below.c": "int Below(void) { return 1; }",
    "more/dispatched.cc": "int Wide() { return 1; }",
    "more/device.cu": "__global__ void Nothing() {}",
    "kernels/extra.cxx": '[[gnu::target("avx2")]] int Chosen() { return 1; }',
    "kernels/unread.h": "",
    "kernels/größe.cu": "",
    "src/mine/größe.py": "größe = 1\n",
}


class Project(Clone):
    def run(self, *arguments, **options):
        variables = os.environ | {"PYTHONPATH": str(CHECKOUT)}
        command = (sys.executable, "-m", "jaxlib_builder", *arguments)
        return run(*command, cwd=self.root, env=variables, **options)

    def failure(self, *arguments):
        return self.run(*arguments, status=1).stderr.replace("\n", " ")

    @contextmanager
    def holding(self, name, text):
        write_files(self.root, {name: text})
        try:
            yield
        finally:
            (self.root / name).unlink()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    parent = tmp_path_factory.mktemp("compiled").resolve()
    Project(parent).run("init", "mine")
    build_file = write_files(parent / "mine", SOURCES) / "BUILD.bazel"
    text = build_file.read_text().replace("\nkernel_wheels(", LIBRARIES)
    text = text.replace('[":cpu"]', '[":cpu", ":below", ":dispatched"]')
    build_file.write_text(text.replace('[":gpu"]', '[":gpu", ":device"]'))
    with disposed(Project(parent / "mine")) as project:
        yield project


@pytest.fixture(scope="module")
def wheels(project, tmp_path_factory):
    options = ("--per_file_copt=extra.cxx@-mlzcnt", "--linkopt=-L/home/hunter2")
    flags = (f"--bazel_options={option}" for option in options)
    report = project.build(BOTH, ONE_GPU, *flags)
    kept = tmp_path_factory.mktemp("wheels")
    return [shutil.copy(wheel["path"], kept) for wheel in report["wheels"]]


def record_of(wheel):
    (text,) = (v for k, v in members_of(wheel).items() if k.endswith("/jaxlib-builder.json"))
    return json.loads(text)


def test_the_record_has_the_features_of_every_source_but_dispatched_ones(wheels):
    usual = {"sse3", "ssse3", "sse4_1", "sse4_2", "popcnt", "avx"}
    cpu, cuda = (set(record_of(wheel)["cpu_features"]) for wheel in wheels)
    assert (cpu, cuda) == (usual | {"bmi2", "lzcnt"}, usual | {"fma"})


def test_the_check_on_import_has_them_too(wheels, tmp_path):
    qemu = shutil.which("qemu-x86_64") or debian_tree("qemu", "qemu-user") / "bin" / "qemu-x86_64"
    shutil.unpack_archive(wheels[0], tmp_path, "zip")
    command = (qemu, "-cpu", "IvyBridge", sys.executable, "-c", "import mine")
    assert "this CPU lacks: LZCNT, BMI2." in run(*command, cwd=tmp_path, status=1).stderr


def test_no_value_of_an_option_is_in_the_wheel(wheels):
    assert record_of(wheels[0])["options"]["linkopts"] == ["-L"]
    assert not [name for name, content in members_of(wheels[0]).items() if b"hunter2" in content]


def test_each_wheel_records_the_sources_that_it_read(wheels):
    cpu, cuda = (record_of(wheel)["sources"] for wheel in wheels)
    assert cpu.keys() & cuda.keys() == {"BUILD.bazel", "kernels/softsign.h"}
    assert "kernels/gpu.cu" in cuda
    assert "kernels/größe.cu" in cuda
    assert json.loads(members_of(wheels[0])["mine/_sources.json"]) == cpu


def test_only_an_edit_of_a_shared_source_sets_the_plugin_aside(project, wheels):
    dist = project.root / "dist"
    with project.edited("more/below.c", lambda text: text.replace("1", "2")):
        project.build()
    assert len(list(dist.glob("*.whl"))) == 2
    with project.edited("kernels/softsign.h", lambda text: text.replace("(1 + (", "(2 + (")):
        project.build()
    assert len(list(dist.glob("*.whl"))) == 1
    assert "[set-sources]" in project.run("verify", dist, dist / ".stale", status=1).stdout


def test_an_option_in_a_build_file_sets_the_plugin_aside_too(project, wheels, tmp_path):
    plugin = Path(shutil.copy(wheels[1], tmp_path))
    with project.edited("BUILD.bazel", lambda text: text.replace('"-mbmi2"', '"-DSCALE=2"')):
        project.build(f"--output_path={tmp_path}")
    assert [path.name for path in tmp_path.glob(".stale/*")] == [plugin.name]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("kernels/lost.hip", "", "Nothing compiles kernels/lost.hip"),
        ("src/mine/deep/bad.py", "def f(:\n", "mine/deep/bad.py is not valid in Python"),
        ("src/mine/new.py", 'f"{f"{1}"}"\n', "mine/new.py is not valid in Python 3.11"),
        (
            "kernels/typo.cc",
            '#include "plugins/runtime/registry.h"\n#define XLA_FFI_DEFINE_HANDLER(name, ...) '
            'static XLA_FFI_Handler* name\nJAXLIB_BUILDER_HANDLER("k", "CPU", 0);',
            "JAX would never call this handler",
        ),
    ],
)
def test_a_file_that_would_not_work_fails_the_build(project, wheels, name, text, expected):
    with project.holding(name, text):
        assert expected in project.failure()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"cxx", ', "", "Nothing compiles kernels/extra.cxx"),
        ('":cpu", ', "", "has no handler"),
        ("-mbmi2", "-march=native", "//:below is compiled with -march=native"),
        ("-mfma", "-march=native", "//:device_device is compiled with -march=native"),
    ],
)
def test_a_build_file_that_would_mislead_fails_the_build(project, wheels, old, new, expected):
    with project.edited("BUILD.bazel", lambda text: text.replace(old, new)):
        assert expected in project.failure(*((BOTH, ONE_GPU) if old == "-mfma" else ()))


def test_the_program_behind_a_local_clangs_script_is_an_input(project, tmp_path):
    clang, script = toolchain("clang") / "bin" / "clang", tmp_path / "clang"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(clang))} "$@"\n')
    script.chmod(0o755)
    project.run("--configure_only", f"--clang_path={script}")
    project.bazel("build", "//:below")
    files = project.bazel("cquery", "--output=files", "@hermetic_clang//:compiler_files").stdout
    base = project.bazel("info", "output_base").stdout.strip()
    inputs = {os.path.realpath(f"{base}/{file}") for file in files.split() if "/local/" in file}
    libraries = clang.parent.parent.glob("lib/libclang-cpp.so.*")
    assert {str(path.resolve()) for path in (script, clang, *libraries)} <= inputs
