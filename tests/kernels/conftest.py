import os

import jax
import pytest


@pytest.fixture(params=["cpu", "cuda"], autouse=True)
def platform(request):
    """Runs each test on the CPU, and again on a GPU where there is one."""
    try:
        device = jax.devices(request.param)[0]
    except RuntimeError:
        if request.param == "cpu" or os.environ.get("REQUIRE_GPU"):
            raise
        pytest.skip("JAX finds no NVIDIA GPU")
    with jax.default_device(device):
        yield request.param
