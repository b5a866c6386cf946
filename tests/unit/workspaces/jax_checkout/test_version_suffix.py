"""How a version suffix reaches a JAX checkout's rules."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import InvalidVersion, Version

from jaxlib_builder.settings import stamp


@pytest.mark.parametrize(
    ("typed", "git_hash", "normal"),
    [
        ("+my_build", "", "+my.build"),
        (".rc1", "", "rc1"),
        ("+CUDA12", "", "+cuda12"),
        ("post1", "", ".post1"),
        ("+CUDA12", "ABC", ".cuda12"),
        # These work with build.py, so they stay as typed.
        ("-rc1", "", "-rc1"),
        ("+my-build", "", "+my-build"),
        ("custom", "abc", "custom"),
    ],
)
def test_a_suffix_reaches_the_rules_in_normal_form(plan, typed, git_hash, normal):
    kind, prefix = "custom" if git_hash else "release", "--repo_env=ML_WHEEL_"
    stamp = (f"--wheel_type={kind}", f"--wheel_git_hash={git_hash}")
    for flag in ("--wheel_version_suffix", f"--bazel_options={prefix}VERSION_SUFFIX"):
        options = {o for o in plan(*stamp, f"{flag}={typed}")["options"] if o.startswith(prefix)}
        assert options == {
            *(f"{prefix}TYPE={kind}", f"{prefix}VERSION_SUFFIX={normal}"),
            *([f"{prefix}GIT_HASH={git_hash.lower()}"] if git_hash else []),
        }


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*"+._-01aB", "rc", "post", "dev", "RC"]), max_size=6).map("".join),
    st.sampled_from([("release", "", ""), ("custom", "2025-01-07", ""), ("custom", "", "0Ab1")]),
)
def test_a_normalised_stamp_gives_the_name_that_setuptools_writes(suffix, start):
    typed = stamp.Stamp(*start, suffix)
    normal = typed.normalised()
    assert normal.normalised() == normal
    with suppress(InvalidVersion):
        assert (
            str(Version(f"1{typed.suffix}")) == f"1{normal.suffix}"
            or suffix.lstrip("-")[:1].isdigit()
        )


def test_a_suffix_from_the_environment_must_be_in_normal_form(refusal, monkeypatch):
    monkeypatch.setenv("ML_WHEEL_VERSION_SUFFIX", "+my_build")
    assert "'+my.build'" in refusal("--wheel_type=release")
