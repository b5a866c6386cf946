"""The stubs that stand in for libamdhip64, against a small library that reports its calls."""

import os
import shutil
import sys

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.rocm import FIRST_CLANG, clang_knows
from jaxlib_builder.workspaces.kernels.rocm import hip_clang_major
from support.packages import FILL, package
from support.processes import run
from support.rocm import rocm_path

RULES = """
gpu_library(name = "launch", srcs = ["launch.cu"], deps = ["//plugins/runtime:vendor"])
cc_binary(name = "main", deps = [":launch"])
cc_binary(name = "libmain.so", deps = [":launch"], linkopts = ["-Wl,-u,Idles"], linkshared = True)
cc_binary(name = "libamdhip64.so.5", srcs = ["library.cc"], linkshared = True)
"""

LAUNCH = f"""
#include <cstdio>
#include "plugins/runtime/grid.h"
namespace gpu = jaxlib_builder::gpu;
{FILL}
struct Idle {{ __host__ __device__ void operator()(long) const {{}} }};
extern "C" [[gnu::visibility("default")]] int Idles() {{
  return gpu::ForEach(gpu::Stream(9), 1, Idle{{}});
}}
int main(int count, char**) {{
  if (count > 1) return Idles();
  std::puts("started");
  Fill<<<3, 5, 0, gpu::Stream(9)>>>(reinterpret_cast<int*>(42));
  std::puts(gpu::Describe(gpu::LastStatus()));
  std::puts(gpu::Describe(hipDeviceSynchronize()));
}}
"""

LIBRARY = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#pragma GCC visibility push(default)
struct Size { unsigned x, y, z; };
static struct { Size grid, block; long bytes, stream; } pushed;
static void *code, *kernel;
extern "C" {
void** __hipRegisterFatBinary(char** wrapper) { std::printf("%.24s\n", wrapper[1]); return &code; }
void __hipRegisterFunction(void** owner, void* stub, char* name) {
  if (owner == &code && std::strstr(name, "Fill")) kernel = stub, std::puts(name);
}
int __hipPushCallConfiguration(Size grid, Size block, long bytes, long stream) {
  return pushed = {grid, block, bytes, stream}, 0;
}
int __hipPopCallConfiguration(Size* grid, Size* block, long* bytes, long* stream) {
  return *grid = pushed.grid, *block = pushed.block, *bytes = pushed.bytes, *stream = pushed.stream, 0;
}
int hipLaunchKernel(void* stub, Size grid, Size block, long** arguments, long, long stream) {
  return stub != kernel || !std::printf("%u %u %ld %ld\n", grid.x, block.x, **arguments, stream);
}
int hipGetLastError() { static int calls; return std::getenv("STALE_ERROR") && !calls++; }
const char* hipGetErrorString(int) { return "no error"; }
}
"""  # noqa: E501


@pytest.fixture(scope="module")
def built(fresh_clone):
    rocm = (f"--rocm_path={rocm_path()}", "--rocm_amdgpu_targets=gfx942")
    fresh_clone.run("--wheels=jax-rocm-plugin", "--configure_only", *rocm)
    with package(fresh_clone, "hip", RULES, {"launch.cu": LAUNCH, "library.cc": LIBRARY}):
        fresh_clone.bazel("build", "//hip:all")
    return fresh_clone.root / "bazel-bin" / "hip"


def test_the_first_call_loads_the_library_and_registers_the_code(built):
    done = run(built / "main", env={**os.environ, "LD_LIBRARY_PATH": str(built)})
    assert done.stdout.splitlines() == [
        "started",
        "__CLANG_OFFLOAD_BUNDLE__",
        "_Z4FillPi",
        "3 5 42 9",
        "no error",
        "libamdhip64.so.5 has no function hipDeviceSynchronize.",
    ]


def test_an_error_that_other_code_left_does_not_fail_a_launch(built):
    run(built / "main", "for each", env={"LD_LIBRARY_PATH": str(built), "STALE_ERROR": "1"})


def test_the_library_is_found_in_amds_python_package(built, tmp_path):
    folder = tmp_path / "_rocm_sdk_core" / "lib"
    folder.mkdir(parents=True)
    shutil.copy(built / "libamdhip64.so.5", folder)
    code = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).Idles())"
    done = run(sys.executable, "-c", code, built / "libmain.so", env={"PYTHONPATH": str(tmp_path)})
    assert "__CLANG_OFFLOAD_BUNDLE__" in done.stdout


def test_the_device_libraries_cover_each_target_that_preflight_accepts(built):
    folder = Store(Host.current()).path_of(find_lock("rocm-device-libs")) / "lib/amdgcn/bitcode"
    covered = {"gfx" + file.stem.rpartition("_")[2] for file in folder.glob("oclc_isa_version_*")}
    assert {each for each in FIRST_CLANG if clang_knows(hip_clang_major(), each)} <= covered


def test_a_library_that_cannot_be_loaded_is_named(built, tmp_path):
    (tmp_path / "libamdhip64.so.5").write_text("Hides any copy that the machine has.")
    environment = {"LD_LIBRARY_PATH": str(tmp_path), "ROCM_PATH": str(tmp_path)}
    status = run(built / "main", env=environment).stdout.splitlines()[1]
    assert status.startswith("Cannot load libamdhip64.so.5 (")
    assert status.endswith("Install the HIP runtime, or set ROCM_PATH.")
