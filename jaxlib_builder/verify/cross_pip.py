"""`cross_pip.py PYTHON MACHINE GLIBC PIP...` runs pip at native speed for an emulated environment.

It runs on a native Python of the environment's version, and makes that Python look like the
environment's own. pip's --platform is not enough: it leaves markers such as `platform_machine`.
"""

import platform
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace


def imitate(python: str, machine: str, glibc: str) -> None:
    sys.executable = python
    sys.prefix = sys.exec_prefix = str(Path(python).parents[1])
    import sysconfig  # It reads the prefix when it is imported.

    newest = tuple(map(int, glibc.split(".")))
    sys.path.append(sysconfig.get_path("purelib"))
    sysconfig.get_platform = lambda: f"linux-{machine}"
    platform.machine = lambda: machine
    # By PEP 600, a module of this name decides which manylinux tags can be installed.
    limit = SimpleNamespace(manylinux_compatible=lambda major, minor, _: (major, minor) <= newest)
    sys.modules["_manylinux"] = limit  # type: ignore[assignment]


if __name__ == "__main__":
    imitate(*sys.argv[1:4])
    del sys.argv[:4]
    runpy.run_path(sys.argv[0], run_name="__main__")
