import os

import jax
import numpy as np
import pytest

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 8)
# Compiling the references is most of these tests' time.
jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(params=["cpu", "gpu"], autouse=True)
def platform(request):
    """Runs each test on the CPU, and again on a GPU where there is one."""
    try:
        device = jax.devices(request.param)[0]
    except RuntimeError:
        if request.param == "cpu" or os.environ.get("REQUIRE_GPU"):
            raise
        pytest.skip("JAX finds no GPU")
    with jax.default_device(device):
        yield request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def normal(dtype):
    """Makes seeded random arrays of the test's type."""
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(dtype)


@pytest.fixture
def assert_close(dtype):
    """Compares shapes, types, the places of NaNs, and values to within `ulps` of `scale`."""

    def check(actual, expected, ulps, scale=1):
        tolerance = ulps * float(np.finfo(dtype).eps) * scale
        assert actual.shape == expected.shape
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)

    return check
