"""CUDA's libraries by label, and device code that needs more than the plain compiler."""

import json
import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from packaging.metadata import Metadata

from support import BOTH, copy_checkout, kept_input, members_of, thorough
from support.clone import Clone, toolchain
from support.packages import package
from support.processes import run
from support.rocm import rocm_path
from support.small import disposed

SOURCES = {
    path.name: path.read_text() for path in Path(__file__).with_name("cuda_sample").iterdir()
}
MOCKS = ("libcublas.so.12", "libcublasLt.so.12", "libcurand.so.10")
ONE_GPU = "--cuda_compute_capabilities=sm_80"
# What each function of versions.cc returns without its library, and the package that it asks for.
FAILURES = {
    "cublas": (1, "nvidia-cublas-cu12"),
    "cublas_lt": (1, "nvidia-cublas-cu12"),
    "cudnn": (1001, "nvidia-cudnn-cu12"),
    "cufft": (7, "nvidia-cufft-cu12"),
    "cupti": (15, "nvidia-cuda-cupti-cu12"),
    "curand": (203, "nvidia-curand-cu12"),
    "cusolver": (1, "nvidia-cusolver-cu12"),
    "cusparse": (1, "nvidia-cusparse-cu12"),
    "nvrtc": (11, "nvidia-cuda-nvrtc-cu12"),
}
PRELUDE = """
from ctypes import *
versions = CDLL("sample/libversions.so")
versions.cublas_text.restype = versions.driver_text.restype = c_char_p
def ask(name):
    answer = c_int()
    return getattr(versions, name)(byref(answer)), answer.value
def opened(folder):
    return sorted({line.split()[-1] for line in open("/proc/self/maps") if folder in line})
"""

without_a_toolkit = pytest.mark.skipif(
    any(Path("/usr/local/cuda/lib64").glob("libcublas.so.12")), reason="CUDA 12 would be found."
)


@dataclass
class Sample:
    """A folder with the sample's two plugins, packed and unpacked, and its mock libraries."""

    folder: Path

    def wheel(self, name):
        return self.folder / f"{name}.whl"

    def member(self, wheel, suffix):
        (found,) = (v for k, v in members_of(self.wheel(wheel)).items() if k.endswith(suffix))
        return found

    def extra(self, wheel):
        required = Metadata.from_email(self.member(wheel, "/METADATA")).requires_dist
        return {each.name: str(each.specifier) for each in required if each.marker}

    def python(self, code, first="", **variables):
        environment = {name: str(value) for name, value in variables.items()}
        script = f"{first}\n{PRELUDE}\n{code}"
        return run(sys.executable, "-S", "-c", script, cwd=self.folder, env=environment)

    def mocks_in(self, folder, *sonames):
        folder.mkdir(parents=True)
        return [shutil.copy(self.folder / "mocks" / soname, folder) for soname in sonames]


def with_sample(clone):
    return package(clone, "sample", SOURCES["BUILD.in"], SOURCES)


def build_sample(clone, folder, *flags):
    outputs = clone.root / "bazel-bin" / "sample"
    wheels = ("all_libraries", "one_library")
    with with_sample(clone):
        clone.run(BOTH, "--configure_only", ONE_GPU, *flags)
        targets = (*(f"{wheel}_cuda" for wheel in wheels), *MOCKS)
        clone.bazel("build", *(f"//sample:{target}" for target in targets))
    sample = Sample(folder)
    (folder / "mocks").mkdir(parents=True)
    for soname in MOCKS:
        shutil.copy(outputs / soname, folder / "mocks")
    for wheel in wheels:
        (built,) = (outputs / f"{wheel}_cuda").iterdir()
        with zipfile.ZipFile(shutil.copy(built, sample.wheel(wheel))) as archive:
            archive.extractall(folder)
    return sample


@pytest.fixture(scope="module")
def sample(fresh_clone, tmp_path_factory):
    return build_sample(fresh_clone, tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def nvrtc():
    """A folder with the oldest NVRTC that the extra allows, as pip installs it."""

    def install(scratch):
        target = f"--target={scratch / 'packages'}"
        run(sys.executable, "-m", "pip", "install", target, "nvidia-cuda-nvrtc-cu12==12.1.105")
        return scratch / "packages"

    return kept_input("nvrtc-12.1.105", install)


def test_the_extra_requires_what_the_plugin_reaches(sample):
    assert sample.extra("all_libraries").keys() == {name for _, name in FAILURES.values()}
    assert sample.extra("one_library") == {
        "nvidia-cuda-nvrtc-cu12": ">=12.1.105",
        "nvidia-cufft-cu12": ">=11.0.2.54",
        "nvidia-nccl-cu12": "",
        "cutensor-cu12": "",
        "given": ">=2",
    }


def test_a_plugin_holds_the_licences_of_what_it_links_and_none_of_our_runtime(sample):
    names = list(members_of(sample.wheel("one_library")))
    licensed = {name.split("/")[3] for name in names if "/licenses/third_party/" in name}
    assert licensed == {"cuda", "gcc_runtime", "nvrtc", "python"}
    assert b"pkg:conda/cuda-nvrtc-dev@12.9.86" in sample.member("one_library", ".cdx.json")
    (module,) = (name for name in names if ".dist-info/" not in name)
    assert module.startswith("sample/_module.")


def test_only_the_functions_that_are_called_are_linked(sample):
    binary = sample.member("all_libraries", "libversions.so")
    assert b"cufftGetProperty" in binary
    assert b"cufftPlan1d" not in binary


@without_a_toolkit
@pytest.mark.parametrize("name", FAILURES)
def test_a_missing_library_gives_its_own_status_and_names_the_extra_once(sample, name):
    status, distribution = FAILURES[name]
    done = sample.python(f"print(ask({name!r})[0], ask({name!r})[0])")
    assert done.stdout == f"{status} {status}\n"
    (line,) = done.stderr.splitlines()
    assert f"[with-cuda], which brings {distribution}," in line


@without_a_toolkit
def test_what_returns_no_status_gives_the_reason_or_zero(sample):
    done = sample.python("print(versions.cudnn_version(), versions.cublas_text().decode())")
    assert done.stdout.startswith("0 Cannot load libcublas.so.12 (")


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="This machine has a driver.")
def test_without_a_driver_its_api_finds_no_device_and_nvtx_needs_nothing(sample):
    done = sample.python("print(ask('nvtx')[0], ask('cuda_driver')[0], versions.driver_text())")
    assert done.stdout.startswith("0 100 ")
    assert "Install or update NVIDIA's driver." in done.stdout


def test_a_library_for_ctypes_runs_nvidias_own_nvrtc(sample, nvrtc):
    done = sample.python("print(ask('nvrtc'), ask('nvrtc_compile')[0])", PYTHONPATH=nvrtc)
    assert (done.stdout, done.stderr) == ("(0, 12) 0\n", "")


def test_a_module_outside_site_packages_finds_nvrtc_on_pythons_path(sample, nvrtc):
    extend = f"import sys; sys.path += [None, '/no/such/folder', {str(nvrtc)!r}]"
    done = sample.python("from sample._module import major; print(major)", first=extend)
    assert done.stdout == "12\n"


def test_arguments_come_through_on_the_first_call_and_later(sample):
    calls = "print([versions.many_arguments(), versions.floating_arguments()])\n" * 2
    assert sample.python(calls, LD_LIBRARY_PATH=sample.folder / "mocks").stdout == "[0, 0]\n" * 2


def test_a_function_that_the_installed_version_lacks_is_named(sample):
    done = sample.python("print(ask('curand')[0])", LD_LIBRARY_PATH=sample.folder / "mocks")
    assert done.stdout == "203\n"
    assert "libcurand.so.10 lacks curandGetProperty" in done.stderr


def test_an_open_copy_comes_first_then_pips_with_what_it_needs_then_the_systems(sample, tmp_path):
    cublas = MOCKS[:2]
    from_pip = sample.mocks_in(tmp_path / "site" / "nvidia" / "cublas" / "lib", *cublas)
    from_system, _ = sample.mocks_in(tmp_path / "system", *cublas)
    (already,) = sample.mocks_in(tmp_path / "open", cublas[0])

    def opened(**options):
        code = f"versions.many_arguments(); print(*opened({str(tmp_path)!r}))"
        return sample.python(code, LD_LIBRARY_PATH=tmp_path / "system", **options).stdout.split()

    assert opened() == [from_system]
    assert opened(PYTHONPATH=tmp_path / "site") == from_pip
    load = f"import ctypes; ctypes.CDLL({already!r})"
    assert opened(PYTHONPATH=tmp_path / "site", first=load) == [already]


def assert_device_code_is_linked(sample):
    assert sample.python("print(CDLL('sample/liblaunch.so').plain())").stdout == "7\n"
    cuobjdump = toolchain("devtools") / "bin" / "cuobjdump"
    symbols = run(cuobjdump, "--dump-elf-symbols", sample.folder / "sample" / "liblaunch.so").stdout
    (scale,) = (line.split() for line in symbols.splitlines() if line.endswith(" _Z5Scalef"))
    assert "U" not in scale
    assert "Apply" in symbols


def test_a_kernel_calls_device_code_of_another_library(sample):
    assert_device_code_is_linked(sample)


@pytest.mark.parametrize(
    "choice", ["--cuda_version=12.9", *thorough("--cuda_version=13.2", "--build_cuda_with_clang")]
)
def test_a_second_clone_gives_the_same_bytes(fresh_clone, tmp_path, choice):
    first = build_sample(fresh_clone, tmp_path / "first", choice)
    assert_device_code_is_linked(first)
    with disposed(Clone(copy_checkout(tmp_path.resolve() / "clone"))) as clone:
        second = build_sample(clone, tmp_path / "second", choice, "--disk_cache=")
    assert first.wheel("all_libraries").read_bytes() == second.wheel("all_libraries").read_bytes()


@pytest.mark.thorough
def test_cuda_13_requires_and_opens_its_own_packages(fresh_clone, tmp_path):
    sample = build_sample(fresh_clone, tmp_path, "--cuda_major_version=13")
    expected = {"nvidia-cuda-nvrtc", "nvidia-cufft", "nvidia-nccl-cu13", "cutensor-cu13", "given"}
    assert sample.extra("one_library").keys() == expected
    assert b"nvidia/cu13/lib/libcufft.so.12" in sample.member("all_libraries", "libversions.so")


@pytest.mark.thorough
def test_a_local_toolkit_needs_no_libraries_of_its_own(fresh_clone, sample, tmp_path):
    local = build_sample(fresh_clone, tmp_path, f"--cuda_path={toolchain('cuda')}")
    assert local.wheel("all_libraries").read_bytes() == sample.wheel("all_libraries").read_bytes()


def test_without_cuda_the_labels_are_skipped_and_fetch_nothing(fresh_clone):
    with with_sample(fresh_clone):
        options = fresh_clone.build("--wheels=jaxlib", "--configure_only")["options"]
        assert "CUDA" not in json.dumps(options)
        fresh_clone.bazel("build", "--nobuild", "//sample:all")
        assert "//libs:cufft\n" in fresh_clone.bazel("query", "deps(//sample:all)").stdout

        fresh_clone.run(
            "--wheels=jax-rocm-plugin", f"--rocm_path={rocm_path()}", "--configure_only"
        )
        fresh_clone.bazel("build", "--nobuild", "//sample:all")
        refused = fresh_clone.bazel("build", "--nobuild", "//sample:compiler", status=1)
        assert "rocm_lacks_what_this_target_uses" in refused.stderr


def test_a_library_that_no_build_file_names_is_not_needed(fresh_clone):
    assert "CUFFT" not in json.dumps(fresh_clone.build(BOTH, "--configure_only")["options"])
    fresh_clone.bazel("build", "--nobuild", "//...")
    refused = fresh_clone.bazel("build", "--nobuild", "//libs:cufft", status=1)
    assert "once a BUILD file names it" in refused.stderr
