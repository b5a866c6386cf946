"""Quotes that scripts put into Bazel options for the shell of JAX's build.py."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.settings.quotes import without_shell_quotes
from jaxlib_builder.settings.sources import Sources


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('--repo_env=HERMETIC_CUDA_VERSION="12.8.1"', "--repo_env=HERMETIC_CUDA_VERSION=12.8.1"),
        ("--action_env=A='b c'", "--action_env=A=b c"),
        ('--action_env=A=""', "--action_env=A="),
        ('--repo_env=A=/a:"/b c":/d', "--repo_env=A=/a:/b c:/d"),
        ('"--config=cuda"', "--config=cuda"),
        ('--copt=-I"/a b"', "--copt=-I/a b"),
        ('--linkopt="-Wl,-rpath,\\$ORIGIN"', "--linkopt=-Wl,-rpath,$ORIGIN"),
        ("--copt=-DA='\"b\"'", '--copt=-DA="b"'),
        ('--copt=-DA=\\"b\\"', '--copt=-DA="b"'),
    ],
)
def test_quotes_round_a_value_go_as_in_a_shell(typed, meant):
    flags = {"bazel_options": [typed], "bazel_startup_options": [typed]}
    settings = Sources.read(None, flags, {}).settings()
    assert settings.bazel_options == settings.bazel_startup_options == (meant,)


@pytest.mark.parametrize(
    "option",
    [
        '--copt=-DA="b"',
        "--copt=-DA='b'",
        "--distdir=/o'brien/o'neil",
        '--define=a={"b":1}',
        '--define=a="b" c',
        '--define=a="b',
        "--per_file_copt=a\\.cc@-g",
    ],
)
def test_other_quotes_and_backslashes_stay(option):
    assert without_shell_quotes(option) == option


@given(st.text("ab '\"\\$=", max_size=8))
def test_a_value_that_was_quoted_for_a_shell_comes_back(value):
    assert without_shell_quotes(f"--define=a={shlex.quote(value)}") == f"--define=a={value}"
