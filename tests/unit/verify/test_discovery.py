"""A check is one file in verify/checks/."""

import re
import sys

from jaxlib_builder import verify
from jaxlib_builder.verify import checks as package
from support import CHECKOUT
from support.wheels import checks, make_wheel

NEW_CHECK = """
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.findings import Defect

CHECKS = Checks(ids=("new",), of_wheel=(lambda wheel: [Defect("new", "", "is new", "Wait.")],))
"""


def test_a_new_file_is_found_and_reports_last(tmp_path, monkeypatch):
    (tmp_path / "added.py").write_text(NEW_CHECK)
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    monkeypatch.setattr(verify, "_CHECKS", package.find_checks())
    del sys.modules[f"{package.__name__}.added"], package.added
    assert checks(make_wheel(tmp_path, files={"../x": b""})) == ["unsafe-path", "new"]


def test_every_id_that_is_reported_is_declared_once():
    sources = (CHECKOUT / "jaxlib_builder" / "verify").rglob("*.py")
    used = re.findall(r'Defect\(\s*"([^"]+)"', "".join(path.read_text() for path in sources))
    assert set(used) <= set(verify.CHECK_IDS)
    assert len(set(verify.CHECK_IDS)) == len(verify.CHECK_IDS)
