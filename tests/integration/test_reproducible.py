"""The project's own wheels, built here and by remote workers from a clone that shares nothing."""

import pytest

from support import copy_checkout
from support.clone import Clone
from support.rocm import rocm_path
from support.servers import casd
from support.small import disposed

ALL = "--wheels=jaxlib,jax-cuda-plugin,jax-rocm-plugin"


@pytest.fixture(scope="module")
def flags():
    architectures = ("--cuda_compute_capabilities=compute_80", "--rocm_amdgpu_targets=gfx90a")
    return (ALL, f"--rocm_path={rocm_path()}", *architectures)


@pytest.fixture(scope="module")
def remote_builds(flags, tmp_path_factory):
    """The reports of a remote build and of its repeat, and how many jobs each worker ran."""
    folder = tmp_path_factory.mktemp("remote").resolve()
    with (
        casd(folder / "far", executes=True) as far,
        casd(
            folder / "near", f"--remote={far.url}", "--exec-hybrid-queue-limit=1", executes=True
        ) as near,
        disposed(Clone(copy_checkout(folder / "another" / "place"))) as clone,
    ):
        executed = clone.build(*flags, "--disk_cache=", f"--remote_executor={near.url}", "--jobs=3")
        clone.bazel("clean")
        cached = clone.build(*flags, "--disk_cache=", f"--remote_cache={near.url}")
        return executed, cached, (near.jobs_run, far.jobs_run)


def hashes(report):
    return [wheel["sha256"] for wheel in report["wheels"]]


def test_two_workers_with_no_tools_of_their_own_run_every_action(remote_builds):
    report, _, jobs = remote_builds
    assert report["actions"]["remote"] == report["actions"]["executed"] == sum(jobs)
    assert all(jobs)
    assert {source.rpartition(".")[2] for source in report["actions"]["compiled"]} >= {"cc", "cu"}


def test_a_grpc_cache_answers_for_every_action(remote_builds):
    executed, cached, _ = remote_builds
    assert cached["actions"]["executed"] == 0
    assert hashes(cached) == hashes(executed)


def test_clones_with_no_cache_in_common_give_the_same_bytes(
    fresh_clone, flags, remote_builds, tmp_path
):
    here = fresh_clone.build(*flags, f"--output_path={tmp_path}")
    assert len(hashes(here)) == 3
    assert hashes(here) == hashes(remote_builds[0])
