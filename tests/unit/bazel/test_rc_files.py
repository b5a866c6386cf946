import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.bazel.options import quote
from jaxlib_builder.bazel.rc_files import RcFiles, split_line
from jaxlib_builder.bazel.reports import Reports
from jaxlib_builder.bazel.startup import output_root
from jaxlib_builder.explain.journal import describe_changes

AWKWARD = st.sampled_from("\\\"'#$ \t")
WORDS = st.text(AWKWARD | st.characters(exclude_characters="\0\n\r"), min_size=1)


@given(st.lists(WORDS, max_size=4))
def test_splitting_undoes_quoting(words):
    assert split_line(" ".join(map(quote, words)) + " # A comment.") == words


def test_configs_expand_in_place_across_imports(tmp_path):
    (tmp_path / ".bazelrc").write_bytes(
        b"\xef\xbb\xbfbuild --repo_env A=first --repo_env=B='b b'\r\n"
        b"test:outer --repo_env=A=tests_only\n"
        b"build:outer --config inner \\\n --config=outer --action_env=A=weaker\n"
        b"import %workspace%/more.rc\n"
        b"try-import %workspace%/.jax_configure.bazelrc\n"
    )
    (tmp_path / "more.rc").write_text("common:inner --repo_env=A=second\nimport .bazelrc\n")
    (tmp_path / ".jax_configure.bazelrc").write_text("build --repo_env=C=stale\n")
    rc = RcFiles(tmp_path, ".bazelrc")
    assert rc.repository_variables([]) == {"A": "first", "B": "b b"}
    assert rc.repository_variables(["--config=outer"]) == {"A": "second", "B": "b b"}
    assert rc.defines("inner")
    assert not rc.defines("other")


def test_bazels_order_of_precedence(tmp_path):
    (tmp_path / "again.rc").write_text("build --repo_env=AGAIN=imported\n")
    (tmp_path / ".bazelrc").write_text(
        "build --repo_env=VERB=build\ncommon --repo_env=VERB=common\n"
        "import again.rc\nbuild --repo_env=AGAIN=between\nimport again.rc\n"
        "common --enable_platform_specific_config\n"
        "build:linux --repo_env=OS=linux\nbuild:windows --repo_env=OS=windows\n"
    )
    variables = RcFiles(tmp_path, ".bazelrc").repository_variables()
    assert variables == {"VERB": "build", "AGAIN": "imported", "OS": "linux"}


def test_a_report_that_an_rc_file_asks_for_is_read_where_it_goes(tmp_path):
    (tmp_path / ".bazelrc").write_text(
        "build --execution_log_json_file %workspace%/log --build_event_json_file events\n"
    )
    reports = Reports(RcFiles(tmp_path, ".bazelrc").in_effect(), tmp_path, tmp_path / "ours")
    assert (reports.log, reports.events) == (tmp_path / "log", tmp_path / "events")
    assert not any("ours" in argument for argument in reports.arguments)


def test_changes_name_what_costs_work_and_no_secret():
    before = ["--repo_env=PY=3.12", "--config=avx", "--copt=-O2", "--jobs=1", "--distdir=d"]
    after = ["--repo_env=PY=3.13", "--copt=-O2", "--copt=-g", "--remote_header=token=secret"]
    assert describe_changes(before, after) == [
        "changed --repo_env=PY from 3.12 to 3.13",
        "added --copt=-g",
        "removed --config=avx",
    ]


@pytest.mark.parametrize(
    ("pin", "caches"), [("6.5.0", "/h/.cache"), ("7.4.1", "/x"), ("7.x", "/x")]
)
def test_where_bazel_puts_its_outputs_unasked(tmp_path, pin, caches):
    (tmp_path / ".bazelversion").write_text(f"# Not 5.0.\n{pin}\n")
    environment = {"HOME": "/h", "XDG_CACHE_HOME": "/x", "USER": "u"}
    assert str(output_root([], tmp_path, environment)) == f"{caches}/bazel/_bazel_u"
