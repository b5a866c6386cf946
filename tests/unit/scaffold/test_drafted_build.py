"""The BUILD file that `init` drafts from a project's sources."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.scaffold.adoption.starlark import Files, call, quoted
from support.adoption import MODULE, Adopted, write_files

LIBS = "@jaxlib_builder//libs:"
HANDLER = """#include "xla/ffi/api/ffi.h"
XLA_FFI_DEFINE_HANDLER_SYMBOL(Fold, FoldImpl, ffi::Ffi::Bind(), {Traits::kCmdBufferCompatible});
"""


@pytest.fixture
def adopt(run, tmp_path):
    return lambda files: Adopted.by(run, write_files(tmp_path / "project", files))


def module(name, body, header):
    return f'#include "{header}"\nNB_MODULE({name}, m) {{ {body} }}\n'


@pytest.mark.parametrize(
    ("source", "deps"),
    [
        (MODULE, [LIBS + "nanobind"]),
        ("#include <pybind11/stl.h>\nPYBIND11_MODULE(\n  _core, m) {}", [LIBS + "pybind11"]),
        ("#include <Python.h>\nPyMODINIT_FUNC PyInit__core(void) { return 0; }", None),
        ("#define NAME _core\nNB_MODULE(NAME, m) {}", None),
        (
            '/* NB_MODULE(a, m) */ s = "NB_MODULE(b,"; // NB_MODULE(c,\nNB_MODULE(_core, m) {}',
            None,
        ),
        ("NB_MODULE(_core, m) {\n#pragma omp parallel for\n}", [LIBS + "openmp"]),
    ],
)
def test_each_kind_of_module_is_found_with_what_it_includes(adopt, source, deps):
    targets = adopt({"src/core.cc": source}).targets
    assert (targets["core"]["module"], targets["core"].get("deps")) == ("waves._core", deps)
    assert targets["wheel"]["extensions"] == [":core"]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("a/b.py", "from .._core import f", "waves._core"),
        ("a/b.py", "from . import _core", "waves.a._core"),
        ("b.py", "import waves.a._core as c\nfrom numpy import _core", "waves.a._core"),
        ("b.py", "import_module('waves.a._core')", "waves.a._core"),
        ("b.py", "import _core", "_core"),
        ("a/_core.pyi", "", "waves.a._core"),
    ],
)
def test_a_module_goes_where_the_python_code_imports_it(adopt, file, text, expected):
    adopted = adopt({"src/waves/__init__.py": "", f"src/waves/{file}": text})
    assert (adopted.targets["core"]["module"], adopted.left_to_do) == (expected, "")


def test_a_module_that_nothing_imports_goes_beside_its_source(adopt):
    adopted = adopt({"src/waves/__init__.py": "(", "src/core.cc": None, "src/waves/a/x.cc": MODULE})
    assert adopted.targets["core"]["module"] == "waves.a._core"
    assert "how _core is imported" in adopted.left_to_do


@pytest.mark.parametrize(
    ("python", "path"),
    [("CDLL(HERE / 'libops.so').Fold", "waves/a/libops.so"), ("", "waves/libfold.so")],
)
def test_handlers_with_no_binding_make_a_plain_library(adopt, python, path):
    core = MODULE + "auto binding = ffi::Ffi::Bind();"
    adopted = adopt({"src/fold.cu": HANDLER, "src/waves/a/b.py": python, "src/core.cc": core})
    (library,) = (each for each in adopted.targets.values() if each["rule"] == "ctypes_library")
    assert (library["path"], library["srcs"]) == (path, ["src/fold.cu"])
    assert ("Check path" in adopted.left_to_do) == (not python)
    assert adopted.tables["workspace"]["wheels"]["jax-cuda-plugin"] == "//:wheel_cuda"


def test_c_functions_that_python_loads_make_a_plain_library(adopt):
    python = "ctypes.CDLL(HERE / 'libfit.so').fit_line"
    library = adopt({"src/a.c": "int fit_line(void) {}", "src/waves/b.py": python}).targets[
        "libfit"
    ]
    assert library == {"rule": "ctypes_library", "srcs": ["src/a.c"], "path": "waves/libfit.so"}


def test_each_module_gets_the_sources_that_it_calls(adopt):
    header = "#ifndef OPS_H\n#define OPS_H\n#include <fftw3.h>\n#ifdef __CUDACC__\n"
    header += "#include <cuda_runtime.h>\n#endif\nstruct Plan { void Run(); };\n"
    header += "void Solve();\nvoid Launch();\nXLA_FFI_DECLARE_HANDLER_SYMBOL(Fold);\n#endif\n"
    calls = "Plan().Run(); Solve(); m.def(Fold);\n#ifdef WITH_CUDA\nLaunch();\n#endif\n"
    adopted = adopt(
        {
            "include/waves/ops.h": header,
            "src/core.cc": module("_core", calls, "waves/ops.h"),
            "src/gpu.cc": module("_gpu", "Plan().Run(); Solve(); Launch();", "waves/ops.h"),
            "src/plan.cc": "namespace w { void Plan::Run() {} }",
            "src/solve.cc": "namespace cpu { template <> void Solve<float>() {} }",
            "src/solve.cu": "#include <cufft.h>\nnamespace gpu { void Solve() {} }",
            "src/launch.cu": 'extern "C" { void Launch() {} }',
            "src/fold.cc": HANDLER,
            "src/spare.cc": "namespace { void Solve() {} }\nstatic void Launch() {}",
        }
    )
    targets = adopted.targets
    assert targets["headers"]["includes"] == ["include"]
    assert targets["common"] == {"rule": "cc_library", "srcs": ["src/plan.cc"]}
    assert targets["core"]["srcs"] == ["src/core.cc", "src/fold.cc", "src/solve.cc"]
    assert targets["core"]["deps"] == [":common", ":headers", LIBS + "xla_ffi", "@libraries//:fftw"]
    assert targets["gpu"]["srcs"] == ["src/gpu.cc", "src/launch.cu", "src/solve.cu"]
    assert targets["gpu"]["deps"] == [":common", ":headers", LIBS + "cufft", "@libraries//:fftw"]
    assert adopted.tables["libraries"] == {"fftw": "*"}
    assert "call into src/spare.cc" in adopted.left_to_do


def test_host_code_that_calls_cuda_gets_its_runtime(adopt):
    adopted = adopt({"src/core.cc": "#include <cublas_v2.h>\nNB_MODULE(_core, m) {}"})
    assert adopted.targets["core"]["deps"] == [LIBS + "cublas", LIBS + "gpu_runtime"]
    assert "jax-cuda-plugin" in adopted.tables["workspace"]["wheels"]
    assert "only the Python code" in adopted.left_to_do


def test_include_folders_are_only_those_that_are_needed(adopt):
    includes = '#include <math.h>\n#include "a.inc"\n#include <top.h>\n#include "b.cc"\n'
    others = dict.fromkeys(["lib/math.h", "src/a.inc", "top.h", "src/b.cc"], "")
    targets = adopt({"src/core.cc": includes + MODULE, **others}).targets
    assert targets["headers"] == {"rule": "cc_library", "hdrs": ["src/a.inc", "src/b.cc", "top.h"]}
    assert (targets["core"]["srcs"], targets["core"]["copts"]) == (["src/core.cc"], ["-I."])


def test_tests_templates_examples_and_programs_are_left_out(adopt):
    files = dict.fromkeys(["tests/a.cc", "spec/templates/core.cc", "src/core_test.cc"], MODULE)
    files |= {"src/tool.cc": "int main() {}", "examples/a.cc": "NB_MODULE(demo, m) {}"}
    adopted = adopt(files)
    assert list(adopted.targets) == ["core", "wheel"]
    assert [each["message"] for each in adopted.report["left_to_do"]] == [
        "The modules in examples/a.cc look like tests or examples, and are left out."
    ]


@pytest.mark.parametrize("folder", ["third_party/fmt", "lib/fmt"])
def test_vendored_code_is_credited_and_comes_before_conda_forge(adopt, folder):
    files = {
        "LICENSE": "Boost Software License",
        "CMakeLists.txt": "project(fmt VERSION 1.2.3)",
        "include/fmt/core.h": "int format();",
        "src/text.cc": "#include <fmt/core.h>\nint format() {}",
        "src/more.cc": "",
        "test/a.cc": "#include <fmt/core.h>\nint format() {}",
        "other/b.cc": "#include <fmt/core.h>\nint other() {}",
    }
    files = {f"{folder}/{name}": text for name, text in files.items()}
    adopted = adopt({**files, "src/core.cc": module("_core", "format();", "fmt/core.h")})
    assert adopted.targets["fmt"] == {
        "rule": "vendored_library",
        "srcs": [f"{folder}/src/more.cc", f"{folder}/src/text.cc"],
        "hdrs": [f"{folder}/include/fmt/core.h"],
        "includes": [f"{folder}/include"],
        "license": "BSL-1.0",
        "license_files": [f"{folder}/LICENSE"],
        "version": "1.2.3",
    }
    assert "libraries" not in adopted.tables
    assert "version 1.2.3, under BSL-1.0" in adopted.left_to_do


def test_a_copy_of_a_binding_library_gives_way_to_ours(adopt):
    copy = {"extern/nb/include/nanobind/nanobind.h": "", "extern/nb/src/a.cc": "NB_MODULE(a, m) {}"}
    assert list(adopt(copy).targets) == ["core", "wheel"]


def test_a_later_standard_comes_from_the_old_build(adopt):
    targets = adopt({"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)"}).targets
    assert targets["core"]["copts"] == ["-std=c++20"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"src/core.cc": "#include <rare.h>\n" + MODULE}, "rare.h (in src/core.cc)"),
        ({"src/core.cc": "#if A\n#include <fftw3.h>\n#endif\n" + MODULE}, "an #if: fftw3.h"),
        ({"src/core.cc": "#include <x.h>\n" + MODULE, ".gitmodules": "path = x"}, "submodule"),
        ({"src/core.cc": "__global__ void K() {}\n" + MODULE}, "CUDA kernels in src/core.cc"),
        ({"src/core.cc": "NB_MODULE(NAME, m) {}"}, 'defines = ["NAME=NAME"]'),
        ({"src/core.cc": None}, "No source has NB_MODULE"),
        ({"src/twin.cc": MODULE}, "Both src/core.cc and src/twin.cc"),
        ({"src/a:b.cc": "", "src/é.cc": ""}, "cannot compile 'src/\\xe9.cc', 'src/a:b.cc'"),
        ({"src/BUILD": ""}, "beside src/BUILD"),
        ({"src/a.pyx": ""}, "leaves out src/a.pyx"),
        ({"CMakeLists.txt": "add_compile_definitions(A)"}, "uses add_compile_definitions"),
        ({"vendor/x/x.h": "", "src/core.cc": "#include <x.h>\n" + MODULE}, "no licence file"),
    ],
)
def test_what_cannot_be_decided_is_left_to_do(adopt, files, said):
    assert said in adopt(files).left_to_do


def test_a_files_name_is_never_read_as_code(adopt):
    name = 'src/a "] + fail("x") + [".cc'
    assert adopt({"src/core.cc": None, name: MODULE}).targets["core"]["srcs"] == [name]


def test_no_target_has_the_name_of_a_file_or_of_another(adopt):
    adopted = adopt({"core": "", "src/wheel.cc": "NB_MODULE(wheel, m) {}"})
    assert adopted.targets["wheel"]["extensions"] == [":core_2", ":wheel_2"]


@given(st.text() | st.text('"\\\n\r\0 7#%{}'))
def test_any_text_stays_one_string(text):
    written = call("rule", {"srcs": Files((text,))})
    (attribute,) = ast.parse(written, mode="eval").body.keywords
    assert ast.literal_eval(attribute.value) == [text]
    # Bazel knows fewer escapes than Python.
    assert set(re.findall(r"\\(.)", quoted(text))) <= set('"\\01')
