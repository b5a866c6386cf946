"""Which of CUDA's libraries a plan fetches."""

import re

import pytest

from support import BOTH, CHECKOUT

TABLE = (CHECKOUT / "toolchains" / "cuda" / "libraries.bzl").read_text()
LABELS = re.findall(r'"(\w+)": _library\(', TABLE)


@pytest.fixture
def roots(plan, workspace):
    """The lock behind each repository of CUDA's, when a BUILD file names `labels`."""

    def roots(labels, *flags):
        deps = [f"@jaxlib_builder//libs:{label}" for label in labels]
        (workspace / "BUILD.bazel").write_text(f'cc_library(name = "k", deps = {deps})')
        options = "\n".join(plan(*flags)["options"])
        return dict(re.findall(r"HERMETIC_CUDA_(\w+)_ROOT=.*/(.+)-\w+$", options, re.MULTILINE))

    return roots


def test_only_what_is_named_is_fetched(roots):
    assert roots([], BOTH) == {"MATH": "cuda-math-12.9"}
    assert roots(["cufft"], BOTH) == {"MATH": "cuda-math-12.9", "CUFFT": "cuda-cufft-12.9"}
    assert roots(["cufft"], "--wheels=jaxlib") == {}


def test_cusolver_brings_the_libraries_whose_headers_it_includes(roots):
    assert roots(["cusolver"], BOTH).keys() == {"MATH", "CUBLAS", "CUSOLVER", "CUSPARSE"}


@pytest.mark.parametrize("release", ["12.8", "12.9", "13.0", "13.1", "13.2"])
def test_every_label_of_the_rules_has_a_lock_for_every_cuda(roots, release):
    found = roots(LABELS, BOTH, f"--cuda_version={release}")
    assert found.keys() == {"MATH", *(label.removeprefix("cuda_").upper() for label in LABELS)}
    assert found.pop("CUDNN").startswith(f"cuda-cudnn-{release[:2]}.")
    assert found.pop("CUPTI") == f"cuda-cupti-{'13.1' if release == '13.0' else release}"
    assert all(lock.endswith(f"-{release}") for lock in found.values())
