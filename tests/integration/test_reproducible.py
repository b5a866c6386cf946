"""The project's own wheels, built here and by remote workers from a clone that shares nothing."""

import pytest

from support import copy_checkout
from support.clone import Clone
from support.rocm import rocm_path
from support.servers import two_workers
from support.small import disposed


@pytest.mark.thorough
def test_remote_workers_and_this_machine_give_the_same_bytes(fresh_clone, tmp_path):
    flags = (
        "--wheels=jaxlib,jax-cuda-plugin,jax-rocm-plugin",
        f"--rocm_path={rocm_path()}",
        f"--output_path={tmp_path / 'dist'}",
    )
    other = Clone(copy_checkout(tmp_path.resolve() / "another" / "place"))
    with two_workers(tmp_path) as (near, _), disposed(other):
        there = other.build(*flags, "--disk_cache=", f"--remote_executor={near.url}", "--jobs=3")
    assert there["actions"]["remote"] == there["actions"]["executed"]
    assert len(there["wheels"]) == 3
    assert fresh_clone.build(*flags)["wheels"] == there["wheels"]
