"""A project with stateful kernels, built with one jaxlib's headers and run beside others."""

import functools
import json
import os
import re
import shutil
import sys
import zipfile

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.choose import find_python
from jaxlib_builder.store.locks import locked_versions
from support import BOTH, CHECKOUT
from support.processes import run

# Every jaxlib with a lock was published for this Python.
PYTHON = "3.12"
NEWEST = locked_versions("xla-ffi")[-1]
STATEFUL = CHECKOUT / "tests" / "integration" / "stateful_kernels" / "stateful.cc"


def builder(*arguments, cwd, status=0):
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    command = (sys.executable, "-m", "jaxlib_builder", *arguments)
    return run(*command, cwd=cwd, env=environment, status=status)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("ffi").resolve() / "counters"
    builder("init", root.name, cwd=root.parent)
    yield root
    builder("bazel", "clean", "--expunge", cwd=root)  # Also stops the server.
    shutil.rmtree(state_dir_of(root, Host.current()))


def build(project, oldest, *flags, stateful=True, status=0):
    path = project / "pyproject.toml"
    path.write_text(re.sub(r'"(jax|jaxlib)>=[\d.]+"', rf'"\1>={oldest}"', path.read_text()))
    for name in ("stateful.cc", "stateful_gpu.cu"):
        (project / "kernels" / name).write_text(STATEFUL.read_text() if stateful else "")
    flags = (*(flags or ["--wheels=jaxlib"]), f"--python_version={PYTHON}", "--json")
    return builder("build", *flags, cwd=project, status=status)


@pytest.fixture(scope="module")
def built_for(project, tmp_path_factory):
    """Gives a folder with the project's wheels unpacked, for its lower bound on jaxlib."""

    @functools.cache
    def built_for(oldest, *flags, **options):
        site = tmp_path_factory.mktemp("site")
        for wheel in json.loads(build(project, oldest, *flags, **options).stdout)["wheels"]:
            with zipfile.ZipFile(wheel["path"]) as archive:
                archive.extractall(site)
        return site

    return built_for


@pytest.fixture(scope="module")
def beside(tmp_path_factory):
    """Runs code with a folder on the path, in an environment with that release of JAX."""
    uv = (sys.executable, "-m", "uv", "--cache-dir", tmp_path_factory.getbasetemp() / "uv-cache")

    @functools.cache
    def python_with(*requirements):
        folder = tmp_path_factory.mktemp("jax")
        run(*uv, "venv", "--python", find_python(PYTHON, Host.current(), lambda _: None), folder)
        run(*uv, "pip", "install", "--python", folder / "bin" / "python", *requirements)
        return folder / "bin" / "python"

    def beside(version, site, code, status=0, also=()):
        python = python_with(*(f"{name}=={version}" for name in ("jax", "jaxlib", *also)))
        environment = os.environ | {"PYTHONPATH": str(site), "JAX_PLATFORMS": "cpu"}
        # Importing JAX sets this, here too, and it would hide what jaxlib logs.
        environment.pop("TF_CPP_MIN_LOG_LEVEL", None)
        return run(python, "-c", code, env=environment, status=status)

    return beside


COUNT = """
import counters, gc, jax, numpy

def counter(kernel, start):
    call = jax.ffi.ffi_call(counters._loader.target(kernel), jax.ShapeDtypeStruct((2,), "float32"))
    return jax.jit(lambda: call(start=numpy.float32(start)))

first, second = counter("count", 5), counter("recount", 10)
print([each().tolist() for each in (first, first, second, first)])
del first, second
jax.clear_caches()
gc.collect()
print(counter("count", 0)().tolist())
try:
    counter("count", -1)()
except Exception as error:
    print(str(error).splitlines()[0])
"""
COUNTED = """[[5.0, 1.0], [6.0, 1.0], [10.0, 2.0], [7.0, 2.0]]
[0.0, 1.0]
INVALID_ARGUMENT: The start is negative.
"""


@pytest.mark.parametrize(
    ("headers", "jaxlib"),
    [
        ("0.8.1", "0.8.1"),
        ("0.8.1", NEWEST),
        *(
            pytest.param(*pair, marks=pytest.mark.thorough)
            for pair in [
                ("0.9.1", "0.9.1"),
                ("0.9.1", NEWEST),
                ("0.11.1", NEWEST),
                (NEWEST, NEWEST),
            ]
        ),
    ],
)
def test_each_executable_keeps_a_state_and_frees_it(built_for, beside, headers, jaxlib):
    done = beside(jaxlib, built_for(headers), COUNT)
    assert (done.stdout, done.stderr) == (COUNTED, "")


def test_a_state_is_registered_with_a_backend_that_has_started(built_for, beside):
    assert beside(NEWEST, built_for("0.8.1"), "import jax; jax.devices()" + COUNT).stdout == COUNTED


def test_a_state_that_would_crash_this_jaxlib_is_an_import_error(built_for, beside):
    error = beside("0.9.1", built_for("0.8.1"), COUNT, status=1).stderr.splitlines()[-1]
    assert re.match(r"ImportError: counters .* would crash jaxlib 0\.9\.1\. Upgrade", error)


def test_a_state_does_not_compile_with_the_first_ffi(project):
    done = build(project, "0.6.2", status=1)
    assert "require jaxlib>=0.9.1, or set oldest_jaxlib" in done.stdout + done.stderr


# No jaxlib has dropped a version yet, so this handler claims to be of one before the first.
TOO_OLD = """
import ctypes, importlib.util, jax, sys, types

def pointer_at(address):
    return ctypes.c_void_p.from_address(address).value

@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def handler(call_frame):
    metadata = pointer_at(pointer_at(call_frame + 8) + 24)
    (ctypes.c_int * 2).from_address(metadata + 24)[:] = 0, 0

sys.modules["counters._kernels"] = types.SimpleNamespace(
    ffi_version=(0, 0), handlers=lambda: [("old", "cpu", jax.ffi.pycapsule(handler))], stages=list
)
try:
    import counters
except ImportError as error:
    print(error)
print(jax.numpy.arange(3).sum())
"""


def test_jaxlib_tells_its_oldest_ffi_and_its_backend_still_starts(built_for, beside):
    error, total = beside(NEWEST, built_for("0.8.1"), TOO_OLD).stdout.splitlines()
    assert f"version 0.0 of XLA's FFI, but jaxlib {NEWEST} needs 0.1 or later" in error
    assert total == "3"


@pytest.mark.thorough
@pytest.mark.parametrize("jaxlib", ["0.4.38", NEWEST])
def test_the_oldest_headers_serve_the_oldest_and_the_newest_jaxlib(built_for, beside, jaxlib):
    code = "import counters; print(counters.softsign(1.0))"
    assert beside(jaxlib, built_for("0.4.38", stateful=False), code).stdout == "0.5\n"


REGISTER_WITH_CUDA = """
import counters, ctypes, os
from counters_cuda12 import _kernels
from jax_plugins import xla_cuda12

(address,) = {stage[-1] for stage in _kernels.stages()} - {0}
type_id = ctypes.c_int64.from_address(address)
print(type_id.value > 0)
os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
xla_cuda12.initialize()
print(type_id.value > 0)
"""


@pytest.mark.thorough
@pytest.mark.parametrize("version", ["0.8.1", "0.12.1"])
def test_jaxs_cuda_plugin_takes_the_stages_and_numbers_their_state(built_for, beside, version):
    site = built_for(version, BOTH, "--cuda_compute_capabilities=sm_90")
    done = beside(version, site, REGISTER_WITH_CUDA, also=["jax-cuda12-plugin"])
    assert done.stdout.split() == ["False", "True"]
