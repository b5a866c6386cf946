"""The actions that the rules make, as Bazel reports them."""

import json
import random
import re

import pytest

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.settings.host import Host
from support import BOTH, unavailable
from support.clone import toolchain
from support.packages import FILL, package
from support.processes import run
from support.rocm import rocm_path
from support.small import HANDLER

WHEELS = "//plugins:cpu_wheel + //plugins:cuda_wheel + //plugins:rocm_wheel"


def configure_all(clone, *arguments):
    rocm = f"--rocm_path={rocm_path()}"
    clone.run(f"{BOTH},jax-rocm-plugin", "--configure_only", rocm, *arguments)


@pytest.fixture
def clone(fresh_clone):
    """Nothing here needs the real wheels built, and each test configures what it uses."""
    return fresh_clone


def actions(clone, *options):
    query = ("aquery", "--output=jsonproto", "--include_file_write_contents", f"deps({WHEELS})")
    return json.loads(clone.bazel(*query, *options).stdout)["actions"]


def words_of(action):
    environment = [variable.get("value", "") for variable in action.get("environmentVariables", [])]
    return " ".join([*action.get("arguments", []), *environment, action.get("fileContents", "")])


def sources_mentioning(text, all_actions):
    compiles = [action for action in all_actions if action["mnemonic"].endswith("Compile")]
    return {
        action["arguments"][action["arguments"].index("-c") + 1].rpartition("plugins/")[2]
        for action in compiles
        if text in words_of(action) and "-c" in action["arguments"]
    }


@pytest.fixture(scope="module")
def all_actions(fresh_clone):
    configure_all(fresh_clone)
    return actions(fresh_clone)


def test_no_action_holds_an_absolute_path(all_actions):
    assert {"CppCompile", "CudaCompile", "HipCompile", "CppLink", "KernelWheel"} <= {
        action["mnemonic"] for action in all_actions
    }
    text = " ".join(map(words_of, all_actions))
    paths = set(re.findall(r"""(?:^|[\s=:,"'@]|\s-[A-Za-z])(/[\w.][^\s:,"']*)""", text))
    # The stubs of vendor libraries say where to look for those at run time.
    paths = {path for path in paths if not path.startswith(("/opt/rocm", "/usr/local/cuda/"))}
    # Bazel's own fixed PATH and working folder, which are the same on every machine.
    assert paths <= {"/bin", "/usr/bin", "/usr/local/bin", "/proc/self/cwd"}
    assert str(Host.current().cache_dir) not in text


def test_each_setting_reaches_only_its_own_actions(all_actions):
    assert sources_mentioning("gfx942", all_actions) == {"gpu/launch.cu"}
    assert all(source.startswith("cpu/") for source in sources_mentioning("mkl", all_actions))
    assert sources_mentioning("compute_120", all_actions) == {"gpu/launch.cu"}
    assert all(source.startswith("gpu/") for source in sources_mentioning("cuda", all_actions))
    assert sources_mentioning("python", all_actions) == {"toolchains/vendor/python_path.cc"}


def test_every_source_that_names_the_precompiled_header_can_use_it(all_actions):
    assert {"cpu/prng.cc", "gpu/prng.cc"} <= sources_mentioning("-include-pch", all_actions)
    as_text = "-include plugins/kernels/precompiled.h"
    assert not [action for action in all_actions if as_text in words_of(action)]


WITH_A_HEADER = """
load("//toolchains:defs.bzl", "cpu_library", "precompiled_header")
precompiled_header(name = "header", src = "header.h")
cpu_library(name = "k", srcs = ["k.cc"], precompiled_header = ":header")
"""


def test_a_precompiled_header_changes_no_object_and_follows_edits_and_options(clone):
    outputs = clone.root / "bazel-bin" / "early"

    def build(*options):
        said = clone.bazel("build", "--subcommands", "//early:k", *options).stderr
        return said, (outputs / "_objs/k/k.pic.o").read_bytes()

    files = {"header.h": "constexpr int kSize = 1;", "k.cc": "int Size() { return kSize; }"}
    clone.run("--configure_only", "--disk_cache=")
    with package(clone, "early", WITH_A_HEADER, files) as folder:
        said, first = build()
        assert "-include-pch" in said
        assert str(Host.current().cache_dir).encode() not in (outputs / "header.pch").read_bytes()
        (folder / "header.h").write_text("constexpr int kSize = 2;")
        second = build()[1]
        assert second != first
        # clang would refuse the compiled form under this option, which changes nothing here.
        said, third = build("--per_file_copt=early/k.cc@-fno-math-errno")
        assert "-include early/header.h" in said
        assert third == second
        aspect = "--aspects=@jaxlib_builder//toolchains/cc:compile_commands.bzl%compile_commands"
        clone.bazel("build", aspect, "--output_groups=compile_commands", "//early:k")
        (commands,) = outputs.glob("*.compile_commands.json")
        assert "-include early/header.h" in " ".join(*json.loads(commands.read_text()))


def test_the_analysis_tests_pass(clone):
    gpus = ("--cuda_compute_capabilities=sm_80,compute_90", "--rocm_amdgpu_targets=gfx90a,gfx942")
    with package(clone, "asking", '# Some of the tests need "//libs:python".', {}):
        configure_all(clone, "--python_version=3.12", *gpus)
        # Named one by one, a test that Bazel would skip is an error.
        tests = clone.bazel("query", "tests(//tests/rules:all)").stdout.split()
        assert tests
        clone.bazel("test", "--test_output=errors", *tests)


@pytest.mark.parametrize(
    ("build", "refusal"),
    [
        ('load("//toolchains/gpu:gpu_library.bzl", "has_device_code")', "load visibility"),
        ('cc_library(name = "k", deps = ["//plugins/runtime:checked_init"])', "is not visible"),
        ('cc_library(name = "k", deps = ["@hermetic_xla_ffi//:ffi"])', "is not visible"),
    ],
)
def test_a_project_cannot_use_what_is_internal(clone, build, refusal):
    with package(clone, "nosy", build, {}):
        assert refusal in clone.bazel("build", "--nobuild", "//nosy:all", status=1).stderr


SMALL_PROJECT = """
cc_library(name = "shared", srcs = ["shared.cc"], deps = ["//plugins/runtime:registry"])
cc_library(
    name = "choosy",
    srcs = ["choosy.cc"],
    local_defines = select({"//toolchains/gpu:is_rocm": ["NAME=amd"], "//conditions:default": ["NAME=nvidia"]}),
)
gpu_library(name = "k", srcs = ["k.cu"], deps = [":shared", ":choosy"])
[
    (
        kernel_extension(name = gpu + "_so", gpu = gpu, deps = [":k", "//plugins/runtime:module"]),
        kernel_wheel(name = gpu, extension = gpu + "_so", project = "pyproject.toml"),
    )
    for gpu in ("cuda", "rocm")
]
"""  # noqa: E501

SMALL_SOURCES = {
    "choosy.cc": "int NAME() { return 1; }",
    "k.cu": FILL,
    "pyproject.toml": '[project]\nname = "small"\nversion = "1"',
    "shared.cc": HANDLER + "int Shared() { return 1; }",
}


@pytest.mark.thorough
def test_each_compiler_needs_only_its_declared_inputs_and_shared_code_is_compiled_once(clone):
    """In this sandbox the machine's compilers and headers, and the store itself, do not exist."""
    sandbox = toolchain("bazel") / "install_base" / "linux-sandbox"
    try:
        run(sandbox, "--", "/bin/true")
    except AssertionError:
        unavailable("Bazel's Linux sandbox needs user namespaces")
    options = [
        "--spawn_strategy=linux-sandbox",
        "--experimental_use_hermetic_linux_sandbox",
        "--noreuse_sandbox_directories",
        *(f"--sandbox_add_mount_pair={path}" for path in ("/bin/sh", "/lib", "/lib64", "/proc")),
    ]
    small = ["--cuda_compute_capabilities=sm_80", "--rocm_amdgpu_targets=gfx942", "--disk_cache="]
    small += (f"--bazel_options={option}" for option in options)

    def compiled(*arguments):
        configure_all(clone, *small, *arguments)
        log = clone.bazel("build", "--subcommands", "//small:cuda", "//small:rocm").stderr
        return sorted(re.findall(r"SUBCOMMAND: .*'Compiling small/([\w.]+)", log))

    with package(clone, "small", SMALL_PROJECT, SMALL_SOURCES):
        assert compiled() == ["choosy.cc", "choosy.cc", "k.cu", "k.cu", "shared.cc"]
        assert compiled("--build_cuda_with_clang") == ["k.cu"]
    (wheel,) = (clone.root / "bazel-bin" / "small" / "rocm").iterdir()
    assert wheel.name.startswith("small_rocm5-1-")


@pytest.mark.parametrize(
    ("config", "without_it"),
    [
        ("clang", "toolchain"),
        ("cuda", "configure_with_wheels=jax-cuda-plugin"),
        ("build_cuda_with_nvcc", "//toolchains/gpu:toolchain_type"),
    ],
)
@pytest.mark.thorough
def test_each_toolchain_config_is_needed(clone, config, without_it):
    launcher = clone.build(BOTH, "--configure_only")["commands"][0][:2]
    with clone.edited(
        ".jax_configure.bazelrc", lambda rc: rc.replace(f"build --config={config}\n", "")
    ):
        done = run(
            *launcher, "build", "--nobuild", "//plugins:cuda_wheel", cwd=clone.root, status=1
        )
    assert without_it in done.stderr


@pytest.mark.thorough
def test_native_features_reach_the_compiler(clone):
    configure_all(clone, "--target_cpu_features=native")
    assert "cpu/prng.cc" in sources_mentioning("-march=native", actions(clone))


def test_a_cpu_configuration_skips_cuda_until_its_wheel_is_named(clone):
    rc_file = clone.root / ".jax_configure.bazelrc"
    clone.run("--configure_only")
    clone.bazel("build", "--nobuild", "//...")
    assert "//plugins:cuda_wheel" in clone.bazel("query", "//...").stdout
    assert "CUDA" not in rc_file.read_text()
    clone.bazel("build", "--nobuild", "plugins:cuda_wheel")
    assert "--config=cuda" in rc_file.read_text()


def test_bazel_reports_its_version(clone):
    assert clone.bazel("--version").stdout.startswith("bazel 7.7.1")


def test_query_follows_dependencies_even_of_what_is_not_configured(clone):
    clone.run("--configure_only", "--disable_mkl_dnn")
    assert "//plugins/kernels:threefry\n" in clone.bazel("query", f"deps({WHEELS})").stdout


@pytest.mark.parametrize(("language", "rule"), [("python", "py_test"), ("java", "java_test")])
def test_a_workspaces_own_rules_win_and_nothing_swallows_a_test(clone, tmp_path, language, rule):
    name = f"rules_{language}"
    (tmp_path / language).mkdir()
    (tmp_path / "WORKSPACE").touch()
    (tmp_path / language / "BUILD").touch()
    macro = f'def {rule}(name):\n    native.filegroup(name = name + "_of_my_rules")\n'
    (tmp_path / language / "defs.bzl").write_text(macro)
    declaration = 'load("@bazel_tools//tools/build_defs/repo:local.bzl", "local_repository")\n'
    declaration += f'local_repository(name = "{name}", path = "{tmp_path}")\n'
    rules = f'load("@{name}//{language}:defs.bzl", "{rule}")\n{rule}(name = "t")'
    clone.run("--configure_only")
    with package(clone, "other", rules, {}):
        assert name in clone.bazel("build", "//other:all", status=1).stderr
        with clone.edited("WORKSPACE", lambda text: text + declaration):
            clone.run("--configure_only")
            assert clone.bazel("query", "//other:all").stdout == "//other:t_of_my_rules\n"


def test_a_gpu_library_takes_private_headers_and_options(clone):
    options = 'defines = ["SIZE=3"], nvcc_opts = ["--ptxas-options=--verbose"]'
    rules = f'gpu_library(name = "k", srcs = ["k.cu", "k.cuh"], {options})'
    files = {
        "k.cuh": "constexpr int kSize = SIZE;",
        "k.cu": '#include "example/k.cuh"\n__global__ void Fill(int* out) { *out = kSize; }',
    }
    clone.run(BOTH, "--configure_only", "--cuda_compute_capabilities=sm_80")
    with package(clone, "example", rules, files):
        said = clone.bazel("build", "--disk_cache=", "//example:k").stderr
    assert "ptxas info" in said
    assert list((clone.root / "bazel-bin" / "example").glob("libk*.lo"))


def test_bazel_reads_back_any_option_as_it_was_given(clone, tmp_path):
    generator = random.Random(0)
    pieces = [*" \t\\'\"#$`;|*=a", "%workspace%", "\\\\", "é"]
    values = ["".join(generator.choices(pieces, k=generator.randint(1, 8))) for _ in range(300)]
    options = tuple(f"--build_metadata=K{i}={value}" for i, value in enumerate(values))
    (tmp_path / "rc").write_text(OptionSet(build=options).as_rc_file(), encoding="utf-8")
    events = tmp_path / "events"
    clone.bazel(f"--bazelrc={tmp_path / 'rc'}", "build", f"--build_event_json_file={events}")
    (read,) = [
        event["buildMetadata"]["metadata"]
        for event in map(json.loads, events.read_bytes().splitlines())
        if "buildMetadata" in event
    ]
    # Bazel 7 holds text as Latin-1 bytes.
    assert [read[f"K{i}"].encode("latin-1").decode() for i in range(len(values))] == values


@pytest.mark.thorough
def test_users_text_reaches_every_compiler_whole(clone):
    text = r"""a, b $HOME `c` 'd' \" \\ ; #"""
    proof = f'#include <string_view>\nstatic_assert(std::string_view(TEXT) == "{text}");\n'
    rules = 'gpu_library(name = "k", srcs = ["device.cu", "host.cc"])'
    choices = (
        (BOTH, "--cuda_compute_capabilities=sm_80"),
        ("--wheels=jax-rocm-plugin", f"--rocm_path={rocm_path()}", "--rocm_amdgpu_targets=gfx942"),
    )
    with package(clone, "text", rules, {"device.cu": proof, "host.cc": proof}):
        for choice in choices:
            clone.run(*choice, "--configure_only", f'--bazel_options=--copt=-DTEXT="{text}"')
            assert "Build completed successfully" in clone.bazel("build", "//text:k").stderr
