"""The machine's dynamic loader refuses what `verify` says it will, and loads the rest."""

import ctypes
import platform
import sys
import zipfile

import pytest

from jaxlib_builder.binaries.system_symbols import first_glibc_with, suppliers_of
from support.loader_cases import CASES
from support.processes import run

pytestmark = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"),
    reason="The files are for glibc on x86-64.",
)

OPEN_EACH = """
import ctypes, sys
try:
    for path in sys.argv[1:]:
        ctypes.CDLL(path)
except OSError as error:
    print(error)
"""


@pytest.mark.parametrize("name", CASES)
def test_the_loader_agrees(tmp_path, name):
    case, site = CASES[name], tmp_path / "site"
    for wheel in case.wheels(tmp_path):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    paths = [site / path for path in (*case.opened_first, "pkg/x.so")]
    error = run(sys.executable, "-IS", "-c", OPEN_EACH, *paths).stdout.replace(str(site), "")
    assert case.refusal in error
    assert bool(error) == bool(case.refusal), error


def test_the_list_of_symbols_fits_this_process():
    abi = f"cp3{sys.version_info.minor}{sys.abiflags}"
    for name in ("PyList_New", "PyType_FromMetaclass", "PyDict_GetItemRef", "_PyUnicode_Ready"):
        assert hasattr(ctypes.pythonapi, name) == (abi in suppliers_of(name))
    glibc = tuple(map(int, platform.libc_ver()[1].split(".")))
    for name in ("malloc", "getrandom", "arc4random", "__isoc23_strtol"):
        assert hasattr(ctypes.CDLL(None), name) == (first_glibc_with(name) <= glibc)
