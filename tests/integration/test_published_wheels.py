"""`verify` raises no false alarm on the newest published wheels. It downloads about 1.3 GB."""

import sys

import pytest

from support import unavailable
from support.processes import run
from support.wheels import findings

pytestmark = pytest.mark.thorough

GLIBCS = ("2014", "_2_24", "_2_26", "_2_27", "_2_28", "_2_31", "_2_34")
PLATFORMS = {
    "x86_64": [f"manylinux{glibc}_x86_64" for glibc in GLIBCS],
    "aarch64": [f"manylinux{glibc}_aarch64" for glibc in GLIBCS],
    "musl": ["musllinux_1_1_x86_64", "musllinux_1_2_x86_64"],
}
POPULAR = {
    "x86_64": "av cryptography cupy-cuda12x grpcio h5py lxml matplotlib ml-dtypes numba numpy "
    "onnxruntime opencv-python-headless pandas pillow psycopg2-binary pyarrow pydantic-core pyzmq "
    "scikit-learn scipy shapely torchvision",
    "aarch64": "h5py jaxlib numpy pillow",
    "musl": "cryptography numpy pillow pyzmq",
}


def download(folder, platform, *projects):
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", f"--dest={folder}")
    platforms = (f"--platform={each}" for each in PLATFORMS[platform])
    try:
        run(*pip, "--only-binary=:all:", "--python-version=3.12", *platforms, *projects)
    except AssertionError as error:
        unavailable(f"pip cannot download {' '.join(projects)}: {error}")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def jaxlib(tmp_path_factory):
    return download(tmp_path_factory.mktemp("jaxlib"), "x86_64", "jaxlib")


@pytest.mark.parametrize("accelerator", ["cuda12", "cuda13", "rocm7", "oneapi"])
def test_the_wheels_of_jax(tmp_path, jaxlib, accelerator):
    wheels = download(tmp_path, "x86_64", f"jax-{accelerator}-plugin", f"jax-{accelerator}-pjrt")
    assert [finding for wheel in wheels for finding in findings(wheel)] == []
    # The newest of each need not be of one release.
    assert [f for f in findings(*jaxlib, *wheels) if f.check != "set-version"] == []


@pytest.mark.parametrize("platform", POPULAR)
def test_popular_wheels(tmp_path, platform):
    wheels = download(tmp_path, platform, *POPULAR[platform].split())
    found = [*(finding for wheel in wheels for finding in findings(wheel)), *findings(*wheels)]
    assert [f for f in found if f.severity == "error" and f.check != "set-version"] == []
