"""The kernel package declares all that it imports, whatever JAX happens to bring along."""

import re
import sys
import tomllib

from packaging.requirements import Requirement

from support import CHECKOUT

IMPORT = re.compile(
    r"""(?:^ *import |^ *from (?=\S+ import )|import_module\(")(\w+)""", re.MULTILINE
)


def test_every_import_is_declared():
    project = CHECKOUT / "plugins" / "python"
    sources = [*project.rglob("*.py"), CHECKOUT / "plugins" / "runtime" / "_loader.py"]
    imported = {name for source in sources for name in IMPORT.findall(source.read_text())}
    declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    outside = imported - sys.stdlib_module_names - {"jaxlib_kernels"}
    assert outside == {Requirement(each).name for each in declared}
