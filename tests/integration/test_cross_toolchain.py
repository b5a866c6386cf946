"""The aarch64 compiler as Bazel uses it, and the runtime's code for that CPU, under qemu."""

import json
import shutil

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.platform import LINUX_AARCH64
from support import BOTH, CHECKOUT
from support.clone import toolchain
from support.cpu_check import CPU_CHECK
from support.debian import debian_tree
from support.packages import package
from support.processes import run

GENERATED = """
load("//toolchains:defs.bzl", "ctypes_library")
cc_binary(name = "tool", srcs = ["tool.cc"])
genrule(name = "write", outs = ["made.cc"], tools = [":tool"], cmd = "$(location :tool) > $@")
cc_library(name = "made", srcs = ["made.cc"])
ctypes_library(
    name = "device", srcs = ["device.cu"], path = "k/libk.so", relocatable_device_code = True
)
"""
TOOL = '#include <stdio.h>\nint main() { puts("int made;"); }\n'
DEVICE = """
static_assert(char(-1) > 0 && wchar_t(-1) > 0, "Device code has the types of x86_64.");
__global__ void Kernel() {}
"""


TRAMPOLINES = """
#include "toolchains/vendor/trampolines.inc"
library here, 7, "libtiny.so", "", "Install it."
library absent, 7, "libabsent.so", "", "Install it."
trampoline Weigh, here, JaxlibBuilderReturnZero
trampoline Status, absent, JaxlibBuilderReturnFailure
trampoline Number, absent, JaxlibBuilderReturnZero
"""
# It fills every argument register, has more on the stack, and returns through memory.
INTEGERS, REALS = ([f"{name}{index}" for index in range(9)] for name in "ir")
WEIGH = f"""
struct Sums {{ double integers, reals; long unused[4]; }};
extern "C" Sums Weigh(long {", long ".join(INTEGERS)}, double {", double ".join(REALS)})
"""
CALLER = f"""
#include <stdio.h>
{WEIGH};
extern "C" int Status();
extern "C" double Number(double);
int main() {{
  for (int call = 0; call < 2; ++call) {{
    Sums sums = Weigh(1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1);
    printf("%.0f %.0f ", sums.integers, sums.reals);
  }}
  printf("%d %g", Status(), Number(3));
}}
"""


@pytest.fixture(scope="module")
def libraries():
    lock = find_lock("sysroot", platform=LINUX_AARCH64)
    return Store(Host.current()).ensure(lock, lambda _: None)


@pytest.fixture(scope="module")
def qemu(libraries):
    program = shutil.which("qemu-aarch64") or debian_tree("qemu", "qemu-user") / "bin/qemu-aarch64"
    return (program, "-L", libraries / "sysroot")


def compile_for_arm(libraries, output, source, *options):
    (gcc,) = libraries.glob("lib/gcc/*/*")
    driver = (toolchain("clang") / "bin" / "clang", "--no-default-config", "-fuse-ld=lld", "-O2")
    target = ("--target=aarch64-conda-linux-gnu", f"--gcc-install-dir={gcc}", "-static-libgcc")
    paths = (f"--sysroot={libraries}/sysroot", f"-I{CHECKOUT}", "-o", output)
    linked = ("-l:libstdc++.a", "-ldl", "-lm", "-lpthread")
    run(*driver, *target, *paths, *options, "-xc++", "-", *linked, input=source)
    return output


def test_host_and_device_code_are_for_the_target_and_a_tool_of_the_build_is_native(fresh_clone):
    with package(fresh_clone, "generating", GENERATED, {"tool.cc": TOOL, "device.cu": DEVICE}):
        gpu = "--cuda_compute_capabilities=sm_90"
        fresh_clone.run(BOTH, "--target_cpu=aarch64", gpu, "--configure_only")
        try:
            fresh_clone.bazel("build", "//generating:made", "//generating:device")
        finally:
            fresh_clone.run("--configure_only")
    (made,) = fresh_clone.root.glob("bazel-out/aarch64-opt/bin/generating/_objs/made/*.o")
    assert int.from_bytes(made.read_bytes()[18:20], "little") == 183  # EM_AARCH64


def test_the_check_on_import_names_what_an_older_cpu_lacks(libraries, qemu, tmp_path):
    note = f"-include{CHECKOUT}/toolchains/cc/cpu_note_aarch64.h"
    plain = compile_for_arm(libraries, tmp_path / "plain", CPU_CHECK, note)
    grace = compile_for_arm(libraries, tmp_path / "grace", CPU_CHECK, note, "-mcpu=neoverse-v2")

    def check(program, cpu):
        return [
            set(each.split(", ")) for each in json.loads(run(*qemu, "-cpu", cpu, program).stdout)
        ]

    assert check(plain, "cortex-a72") == [{""}, {""}]
    required, missing = check(grace, "cortex-a72")
    assert {"ATOMICS", "LRCPC", "SVE2", "BF16"} <= missing == required - {"CRC32"}
    assert check(grace, "max") == [required, {""}]


def test_a_trampoline_keeps_the_arguments_or_reports_a_missing_library(libraries, qemu, tmp_path):
    integers, reals = (
        " + ".join(f"{name} * 1e{8 - index}" for index, name in enumerate(names))
        for names in (INTEGERS, REALS)
    )
    library = f"{WEIGH} {{ return {{{integers}, {reals}}}; }}"
    compile_for_arm(libraries, tmp_path / "libtiny.so", library, "-shared", "-fPIC")
    (tmp_path / "trampolines.S").write_text(TRAMPOLINES)
    names = ("first_call.cc", "first_call_aarch64.S", "python_path.cc")
    sources = (tmp_path / "trampolines.S", *(CHECKOUT / "toolchains/vendor" / n for n in names))
    caller = compile_for_arm(libraries, tmp_path / "caller", CALLER, *sources)
    done = run(*qemu, "-E", f"LD_LIBRARY_PATH={tmp_path}", caller)
    assert done.stdout == "123456789 987654321 123456789 987654321 7 0"
    assert "Cannot load libabsent.so" in done.stderr
