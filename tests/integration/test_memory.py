"""The peak memory of the wheel commands near the limits."""

import json
import os
import subprocess
import sys

from support import CHECKOUT
from support.wheels import TAG, make_wheel

# Through `main`, which sets up the garbage collector. The kernel counts a parent's memory into
# its child's peak, so the child reports its own.
MEASURING = (
    "import atexit, sys; from jaxlib_builder.cli import main; "
    "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
)


def run_measured(*arguments):
    """Returns the command's JSON and its peak memory in bytes."""
    command = [sys.executable, "-c", MEASURING, *arguments, "--json"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    return json.loads(done.stdout), int(done.stderr.partition("VmHWM:")[2].split()[0]) * 1024


def test_wheels_of_99_000_members_with_long_names_need_under_200_mb(tmp_path):
    wheel = make_wheel(tmp_path, files={f"pkg/{n:0100}": b"x" for n in range(99_000)})
    report, peak = run_measured("retag", wheel, "--platform_tag=any", "-d", tmp_path / "out")
    assert report["wheels"]
    assert peak < 200e6
    os.link(wheel, twin := tmp_path / f"twin-1.0-{TAG}.whl")
    report, peak = run_measured("verify", wheel, twin)
    conflicts = [each for each in report["findings"] if each["check"] == "file-conflict"]
    assert len(conflicts) == 1001
    assert "98,003 more" in conflicts[-1]["message"]
    assert peak < 200e6
