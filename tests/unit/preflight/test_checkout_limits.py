"""Each JAX release is judged by its own limits, in a small checkout that passes for it."""

import re
import runpy

import pytest
from packaging.version import Version

from jaxlib_builder.workspaces.jax import pinned_rules
from jaxlib_builder.workspaces.jax.checkout import Checkout, digest_of_pins
from support import CHECKOUT
from support.jax_shaped import BUILD, EITHER, write_checkout
from support.preflight import assert_quiet, assert_refused, assert_warned, for_gpus, variable, write

PINS = {str(row.release): row.pins for row in pinned_rules.table()}
WITH_CLANG = "--build_cuda_with_clang"
ONE_GPU = for_gpus("sm_80")

# From each release on: the CUDA, cuDNN, NCCL and NVSHMEM of its .bazelrc, by config.
DEFAULTS = {
    "0.4.38": {"cuda": "12.3.2 9.1.1 - -"},
    "0.6.0": {"cuda": "12.8.0 9.8.0 - -"},
    "0.6.2": {"cuda": "12.8.0 9.8.0 - 3.2.5"},
    "0.7.1": {"cuda12": "12.9.1 9.8.0 - 3.3.9"},
    "0.7.2": {"cuda12": "12.9.1 9.8.0 - 3.3.9", "cuda13": "13.0.0 9.12.0 - 3.3.20"},
    "0.9.0": {"cuda12": "12.9.1 9.8.0 2.27.7 3.3.9", "cuda13": "13.0.0 9.12.0 2.27.7 3.3.20"},
    "0.9.2": {"cuda12": "12.9.1 9.8.0 2.28.9 3.3.9", "cuda13": "13.0.0 9.12.0 2.28.9 3.3.20"},
    "0.10.1": {"cuda12": "12.9.1 9.8.0 2.29.7 3.3.9", "cuda13": "13.0.0 9.12.0 2.29.7 3.3.20"},
}


def defaults_of(release):
    return [each for first, each in DEFAULTS.items() if Version(first) <= Version(release)][-1]


def write_release(root, release, defaults):
    version = Version(release)
    write_checkout(root, BUILD if version >= Version("0.7.1") else EITHER)
    write(root / "jax/version.py", f'_version = "{release}"\n')
    lines = [
        f'build:{config} --repo_env=HERMETIC_{name}_VERSION="{number}"'
        for config, numbers in defaults.items()
        for name, number in zip(("CUDA", "CUDNN", "NCCL", "NVSHMEM"), numbers.split(), strict=True)
        if number != "-"
    ]
    lines.append("build:clang --copt=-Wno-gnu-offsetof-extensions")
    if version >= Version("0.6.0"):
        lines.append("build:clang --copt=-Wno-error=c23-extensions")
    if version >= Version("0.7.2"):
        write(root / "jaxlib/gpu/solver_kernels_ffi.cc", "gpusolverDnXsyevBatched")
    if version < Version("0.7.0"):
        write(root / "jaxlib/gpu/gpu_kernel_helpers.cc", "CUFFT_INCOMPLETE_PARAMETER_LIST")
    with (root / ".bazelrc").open("a") as rc:
        rc.write("\n".join([*lines, ""]))


@pytest.fixture
def build(run, tmp_path, monkeypatch, programs):
    """Plans the CUDA plugin of a release. Among the arguments, `clang-N` stands for its flag."""

    def dry_run(release, *arguments, pins=None, defaults=None):
        root = tmp_path / release
        if not root.exists():
            write_release(root, release, defaults or defaults_of(release))
        monkeypatch.setattr(Checkout, "pins", pins or PINS.get(release, "other"))
        flags = [
            f"--clang_path={write(programs / each, each.replace('-', ' '))}"
            if each.startswith("clang-")
            else each
            for each in ("--wheels=jax-cuda-plugin", "--python_version=3.12", *arguments)
        ]
        return run("build", "--dry_run", "--json", f"--workspace={root}", *flags)

    return dry_run


@pytest.fixture
def toolkit(tmp_path):
    def flag_for(major, minor):
        write(tmp_path / "cuda/include/cuda.h", f"#define CUDA_VERSION {major}{minor:02}0\n")
        for name in ("bin/nvcc", "lib/libcudart.so", "nvvm/bin/cicc"):
            write(tmp_path / "cuda" / name)
        return f"--cuda_path={tmp_path / 'cuda'}"

    return flag_for


@pytest.mark.parametrize("release", PINS)
def test_a_releases_own_defaults_pass_in_silence(build, release):
    assert_quiet(build(release))
    if "cuda13" in defaults_of(release):
        assert_quiet(build(release, "--cuda_major_version=13"))


@pytest.mark.parametrize(
    ("release", "arguments", "fault", "advice"),
    [
        ("0.8.2", ["--cuda_version=13.1"], "cannot download CUDA 13.1", "--cuda_version=13.0.2"),
        ("0.4.38", ["--cuda_version=12.8"], "cannot download", "--cuda_version=12.6.2"),
        ("0.9.0", ["--cuda_version=13.1.0"], "no PTX version", "--cuda_version=13.0.2"),
        ("0.7.2", ["--cuda_version=12.6.1"], "jax#32166", "--cuda_version=12.6.2"),
        ("0.4.38", ["--cuda_version=12.6.3"], "no NCCL", "--cuda_version=12.6.2"),
        ("0.6.2", ["--cudnn_version=9.11.0"], "cuDNN 9.11.0", "--cudnn_version=9.8.0"),
        ("0.9.0", ["--nccl_version=2.30.4"], "NCCL 2.30.4", "--nccl_version=2.29.2"),
        (
            "0.8.2",
            ["--cuda_version=13.0", "--cudnn_version=9.8.0"],
            "cuDNN 9.8.0 and CUDA 13.0.0",
            "--cudnn_version=9.12.0",
        ),
        (
            "0.6.2",
            [variable("HERMETIC_CUDNN_VERSION", '"9.11.0"')],
            "cannot download cuDNN 9.11.0.",
            variable("HERMETIC_CUDNN_VERSION", "9.8.0"),
        ),
        (
            "0.8.0",
            [variable("HERMETIC_NVSHMEM_VERSION", "3.6.5")],
            "NVSHMEM 3.6.5",
            variable("HERMETIC_NVSHMEM_VERSION", "3.4.5"),
        ),
        (
            "0.8.2",
            [variable("HERMETIC_CUDA_VERSION", "12.8.1"), for_gpus("sm_103")],
            "cannot compile for sm_103",
            variable("HERMETIC_CUDA_VERSION", "12.9.1"),
        ),
        ("0.8.2", ["clang-22"], "stop at clang 22", "clang-21"),
        ("0.8.2", ["clang-22", WITH_CLANG], "stop at clang 22", "clang-21"),
        ("0.7.2", ["clang-21"], "stop at clang 21", "clang-20"),
        ("0.5.3", ["clang-19"], "jax#27091", "--bazel_options=--copt=-Wno-error=c23-extensions"),
    ],
)
def test_what_is_sure_to_fail_is_refused_with_advice_that_passes(
    build, release, arguments, fault, advice
):
    assert_refused(build(release, *arguments), fault, re.sub("^clang-", "Name clang ", advice))
    assert build(release, *arguments, advice).status == 0


@pytest.mark.parametrize(
    ("release", "arguments", "text"),
    [
        ("0.5.0", ["clang-16"], "jax#26143"),
        ("0.6.2", ["--nccl_version=2.27.7"], "choose their NCCL themselves"),
        ("0.6.2", ["--cudnn_version=8.9.6"], "cuDNN 9.1 or later"),
        ("0.7.0", ["--cuda_version=12.9.1"], "only roughly"),
        ("0.6.0", ["clang-21"], "may have no PTX version"),
        ("0.9.0", ["--nccl_version=2.30.4", "--disable_nccl"], "NCCL 2.30.4"),
        ("0.99.0", ["--cuda_version=13.9.0"], "checkout is newer"),
        ("0.99.0", ["--cuda_version=12.10.0", for_gpus("sm_90")], "checkout is newer"),
        ("0.99.0", ["--cudnn_version=9.99.0", "--nccl_version=2.99.1"], "checkout is newer"),
        ("0.99.0", ["clang-30"], "checkout is newer"),
        ("0.99.0", ["--cuda_version=12.6.1"], "jax#32166"),
    ],
)
def test_what_is_in_doubt_is_a_warning(build, release, arguments, text):
    assert_warned(build(release, *arguments), text)


@pytest.mark.parametrize("wish", ["--cuda_version=13.1", "--cudnn_version=9.19.0", "clang-22"])
def test_other_rules_than_the_releases_turn_a_refusal_into_a_warning(build, tmp_path, wish):
    xla = write(tmp_path / "xla/WORKSPACE").parent
    assert_warned(build("0.8.2", wish, pins="other"), "not those of JAX 0.8.2")
    assert_warned(build("0.8.2", wish, f"--local_xla_path={xla}"), "replaces XLA")
    rules = "--bazel_options=--override_repository=rules_ml_toolchain=/rules"
    assert_warned(build("0.8.2", wish, rules), "replaces XLA")


def test_a_newer_checkouts_own_defaults_pass_in_silence(build):
    defaults = {"cuda13": "13.5.0 9.99.0 2.99.1 4.0.0"}
    assert_quiet(build("0.99.0", "--cuda_major_version=13", defaults=defaults))


def test_a_local_copy_lifts_only_the_list_of_downloads(build, toolkit, tmp_path):
    cudnn = write(tmp_path / "cudnn/include/cudnn.h").parents[1]
    (cudnn / "lib").mkdir()
    assert_quiet(build("0.6.2", "--cudnn_version=9.11.0.98", variable("LOCAL_CUDNN_PATH", cudnn)))
    assert_quiet(build("0.8.2", toolkit(13, 0), "--cuda_version=13.0.3"))
    assert_refused(build("0.8.2", toolkit(13, 1), "--cuda_version=13.1"), "no PTX version")
    assert_warned(build("0.8.2", toolkit(13, 1), "--cuda_major_version=13"), "end at 13.0.2")
    assert_refused(build("0.8.2", toolkit(13, 1)), "Name a toolkit that this checkout accepts")
    assert_refused(build("0.8.2", toolkit(12, 4)), "with CUDA 12.4: ", "jax#32166")
    assert_refused(build("0.6.2", toolkit(13, 0), ONE_GPU), "cuFFT")


def test_a_fault_goes_with_the_code_that_causes_it(build, tmp_path):
    assert_refused(build("0.7.2", "--cuda_version=12.6.1"))
    write(tmp_path / "0.7.2/jaxlib/gpu/solver_kernels_ffi.cc")
    assert_quiet(build("0.7.2", "--cuda_version=12.6.1"))


def test_only_a_clang_that_the_checkout_accepts_is_advised(build):
    for release, advice in (("0.7.2", []), ("0.8.2", ["21"]), ("0.10.2", ["22"])):
        said = build(release, WITH_CLANG, "--cuda_major_version=13", ONE_GPU).err
        assert re.findall(r"name clang (\d+)", said) == advice
    done = build("0.8.2", WITH_CLANG, for_gpus("sm_103"))
    assert_refused(done, "sm_103 needs clang 22")
    assert "--clang_path" not in done.err


def test_the_hermetic_clang_is_the_one_that_llvm_version_names(build):
    assert_quiet(build("0.8.2", WITH_CLANG, for_gpus("sm_100"), variable("LLVM_VERSION", 21)))


@pytest.mark.parametrize(
    ("release", "flag", "option"),
    [
        ("0.5.1", "--cuda_version=12.8", "CUDA_VERSION=12.8.0"),
        ("0.4.38", "--cuda_version=12.6", "CUDA_VERSION=12.6.2"),
        ("0.11.0", "--cuda_version=12.8", "CUDA_VERSION=12.8.1"),
        ("0.8.2", "--cudnn_version=9.10", "CUDNN_VERSION=9.10.2"),
        ("0.9.0", "--nccl_version=2.29", "NCCL_VERSION=2.29.2"),
    ],
)
def test_a_short_version_becomes_one_that_the_checkout_accepts(build, release, flag, option):
    done = build(release, flag)
    assert f"--repo_env=HERMETIC_{option}" in done.json["options"]
    assert f"{option.partition('=')[2]} for {flag}." in done.err


@pytest.mark.parametrize("value", ["banana", "9..1", "9.8.0 ", "٩"])
@pytest.mark.parametrize(
    "flag",
    [
        *(f"--{name}_version=" for name in ("cuda", "cuda_major", "cudnn", "nccl", "rocm")),
        *("--oneapi_version=", "--python_version=", variable("HERMETIC_NCCL_VERSION", "")),
    ],
)
def test_every_version_is_checked_for_form(build, flag, value):
    assert_refused(build("0.9.0", flag + value), value.strip())


def test_the_digest_of_the_pins_ignores_only_comments_and_spaces():
    digest = digest_of_pins(['commit = "a"\n', "# patch()\n"])
    assert digest == digest_of_pins(['# Why.\r\n  commit="a"\r\n', ""])
    assert digest != digest_of_pins(['commit = "a"\n', "patch()\n"])


def test_the_generator_reads_a_table_of_rules():
    versions_in = runpy.run_path(str(CHECKOUT / "tools/update_jax_limits.py"))["versions_in"]
    source = """
CUDA_REDIST_JSON_DICT = {"12.10.0": [], "12.9.1": []}
CUDNN_REDIST_JSON_DICT = {"9.8.0": []}
CUDA_12_NCCL_WHEEL_DICT = {"x86_64-unknown-linux-gnu": {"version": "2.1.0"}}
COMPUTED = {each: 1 for each in CUDA_REDIST_JSON_DICT}
"""
    assert versions_in(source) == {
        "cuda": "12.9.1 12.10.0",
        "cudnn": "9.8.0",
        "fixed_nccl": "2.1.0",
    }
