import runpy
from types import SimpleNamespace

import pytest

from support import CHECKOUT

comparer = SimpleNamespace(**runpy.run_path(CHECKOUT / "tools" / "compare_with_build_py.py"))

RC_FILE = """\
build:cuda --config=versions --copt=-a  # A comment.
common:versions --repo_env=CUDA="12.8"
"""


def differences(theirs, ours):
    targets = (comparer.targets_of([command.split()], []) for command in (theirs, ours))
    return [text for _, text in comparer.differences(*targets, comparer.configs_in(RC_FILE))]


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("build --a --b --a //:x", "build //:x --b --a", []),
        ("build --a //:x", "build --b //:x", ["lacks --a", "adds --b"]),
        ("build //:x", "build //:y", ["lacks this target", "adds this target"]),
        ("run //:x", "build //:x", ["uses `build` in place of `run`"]),
        ("--batch build //:x", "build //:x", ["lacks startup option --batch"]),
        ("run //:x -- --cpu=a", "run --cpu=a //:x", ["adds --cpu=a", "lacks argument --cpu=a"]),
        ("build --config=cuda --copt=-b //:x", "build --copt=-b --config=cuda //:x", []),
        (
            "build --config=cuda --repo_env=CUDA=13 //:x",
            "build --repo_env=CUDA=13 --config=cuda //:x",
            ["lets --repo_env=CUDA=12.8 win over --repo_env=CUDA=13"],
        ),
    ],
)
def test_differences(theirs, ours, expected):
    assert differences(theirs, ours) == expected


def test_one_build_of_all_targets_equals_one_run_of_each():
    each = [["run", "--a", label] for label in ("//:x", "//:y")]
    together = [["build", "//:x", "//:y"], ["run", "//:x"], ["run", "//:y"]]
    assert comparer.targets_of(each, []) == comparer.targets_of(together, ["--a"])


def test_a_difference_is_intended_only_where_it_is_listed():
    assert comparer.reason_for("adds --disk_cache=/a", "")
    assert comparer.reason_for("lacks --config=avx_posix", "--target_cpu=aarch64")
    assert not comparer.reason_for("lacks --config=avx_posix", "--wheels=jaxlib")
    assert not comparer.reason_for("adds --copt=-O0", "")
