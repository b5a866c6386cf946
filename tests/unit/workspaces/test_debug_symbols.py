"""Which builds compile with debug symbols, and where they put them."""

import pytest

from jaxlib_builder.settings.model import Settings
from jaxlib_builder.workspaces.jax.refusals import asks_for_no_debug_symbols

BESIDE = ["--copt=-g", "--features=separate_debug_symbols"]
INSIDE = ["--copt=-g", "--strip=never"]


def about_symbols(options):
    return [option for option in options if option in (*BESIDE, *INSIDE)]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], []),
        (["--debug_symbols"], BESIDE),
        (["--editable"], INSIDE),
        (["--editable", "--debug_symbols"], INSIDE),
    ],
)
def test_a_build_has_symbols_if_asked_or_editable(plan, flags, expected):
    assert about_symbols(plan(*flags)["options"]) == expected


@pytest.mark.parametrize(("flags", "expected"), [([], BESIDE), (["--debug_symbols=false"], [])])
def test_a_release_has_symbols_unless_told_not_to(run, flags, expected):
    done = run("release", "--dry_run", "--json", "--wheel_type=nightly", *flags)
    assert about_symbols(done.json["cells"][0]["options"]) == expected


def test_a_jax_checkout_refuses_the_flag():
    (problem,) = asks_for_no_debug_symbols(Settings(debug_symbols=True))
    assert not problem.is_warning
    assert "--strip=never" in problem.advice
