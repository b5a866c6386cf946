"""`explain`, over execution logs in Bazel's forms."""

import io
import json

import pytest
from google.protobuf.proto import serialize_length_prefixed
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.explain.causes import HISTORY_FILE
from jaxlib_builder.explain.execution_log import message_class
from jaxlib_builder.explain.journal import Journal
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host

Entry = message_class("ExecLogEntry")
CLANG = "external/hermetic_clang/bin/clang"
USUAL = {"a.cc": "1", "b.cc": "1", "common.h": "1", CLANG: "1"}


def log_of(files, *sources, options=("-O2",), environment=(), status=b"", cache_hit=False):
    """Compiles `sources` and links them."""
    entries = []

    def add(**fields):
        entries.append(Entry(id=len(entries) + 1, **fields))
        return len(entries)

    def file(path, digest):
        return add(file={"path": path.encode(), "digest": {"hash": digest.encode()}})

    def spawn(mnemonic, arguments, inputs, output, seconds):
        made = file(output, repr((files, options, environment)))
        fields = {
            "mnemonic": mnemonic.encode(),
            "target": b"//:t",
            "arguments": [argument.encode() for argument in arguments],
            "variables": [{"name": n.encode(), "value": v.encode()} for n, v in environment],
            "input_set_id": add(input_set=inputs),
            "outputs": [{"id": made}],
            "metrics": {"execution_wall_time": {"seconds": seconds}},
        }
        add(spawn={**fields, "status": status, "cache_hit": cache_hit})
        return made

    shared = add(input_set={"input_ids": [file(n, d) for n, d in files.items() if ".cc" not in n]})
    objects = []
    for index, source in enumerate(sources, start=1):
        inputs = {"input_ids": [file(source, files[source])], "set_ids": [shared]}
        arguments = [CLANG, *options, "-c", source]
        objects.append(spawn("CppCompile", arguments, inputs, f"bazel-out/{source}.o", 10 * index))
    spawn("CppLink", ["ld"], {"input_ids": objects}, "bazel-out/t.so", 1)
    return b"".join(map(delimited, entries))


def delimited(entry):
    serialize_length_prefixed(entry, stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def build(workspace, run):
    folder = state_dir_of(workspace, Host.current())
    folder.mkdir(parents=True)

    def record(*logs, options=("--config=clang",), succeeded=True, form="compact"):
        journal = Journal(folder, record.notices.append)
        journal.note_options(options)
        for log in logs:
            (folder / "log").write_bytes(log)
            record.compiled = journal.read(folder / "log", form)
        journal.save(succeeded=succeeded)
        return run("explain").out

    record.notices, record.folder = [], folder
    record(log_of(USUAL, "a.cc", "b.cc"))
    return record


def causes(text):
    return text.partition("Causes\n")[2].partition("Slowest")[0].splitlines()


def test_with_no_build_there_is_nothing_to_explain(run):
    done = run("explain", "--json")
    assert (done.status, done.json["error"]) == (2, "No build has run in this workspace yet.")


def test_a_link_is_blamed_on_the_edited_source(build):
    assert build(log_of(USUAL | {"a.cc": "2"}, "a.cc")).splitlines() == [
        "The last build ran 2 actions.",
        "Causes",
        "  file a.cc changed: 2 actions, 11.0 s",
        "Slowest",
        "    10.0 s  CppCompile a.cc",
        "     1.0 s  CppLink //:t",
    ]
    assert build.compiled == ["a.cc"]


@pytest.mark.parametrize(
    ("files", "changes", "cause"),
    [
        ({"common.h": "2"}, {}, "file common.h changed"),
        ({"new.h": "1"}, {}, "file new.h is a new input"),
        ({CLANG: "2"}, {}, "toolchain hermetic_clang changed"),
        ({}, {"options": ["-O3"]}, "option changed from -O2 to -O3"),
        ({}, {"options": ["-O2", "-g"]}, "option -g was added"),
        ({}, {"environment": [("LANG", "C")]}, "environment variable LANG changed from unset to C"),
        ({}, {"environment": [("MY_TOKEN", "x")]}, "environment variable MY_TOKEN changed"),
        ({}, {}, "outputs were removed, as by `bazel clean`, or an input was dropped"),
    ],
)
def test_causes(build, files, changes, cause):
    said = build(log_of(USUAL | files, "a.cc", "b.cc", **changes))
    assert causes(said) == [f"  {cause}: 3 actions, 31.0 s"]


def test_a_change_is_remembered_for_an_action_that_runs_builds_later(build):
    edited = USUAL | {"common.h": "2"}
    build(log_of(edited, "a.cc"))
    build()
    assert "common.h" in causes(build(log_of(edited, "b.cc")))[0]
    assert "common.h" not in build(log_of(edited | {"a.cc": "2"}, "a.cc"))


def test_all_the_commands_of_a_run_are_one_build(build, run):
    logs = (log_of(USUAL | {name: "2"}, name) for name in ("a.cc", "b.cc"))
    said = build(*logs, options=["--config=clang", "--copt=-g", "--remote_header=a=secret"])
    assert "Options\n  added --copt=-g\n" in said
    report = run("explain", "--json").json
    assert [cause["name"] for cause in report["causes"]] == ["a.cc", "b.cc"]
    assert report["actions"] == {"executed": 4, "cached": 0}
    assert "secret" not in (build.folder / "last_build.json").read_text()


def test_failures_and_cache_hits(build):
    edited = USUAL | {"a.cc": "2"}
    assert "did not finish" in build(log_of(edited, "a.cc", status=b"1"), succeeded=False)
    said = build(log_of(edited, "a.cc", cache_hit=True))
    assert causes(said) == ["  failed or was interrupted last time: 2 from a cache"]
    assert build.compiled == []


def test_many_causes_are_a_few_lines(build, run):
    sources = [f"{index}.cc" for index in range(700)]
    build(log_of(dict.fromkeys(sources, "1"), *sources))
    assert len(build(log_of(dict.fromkeys(sources, "2"), *sources)).splitlines()) < 20
    assert len(run("explain", "--json").json["causes"]) == 501


def test_a_damaged_history_is_replaced(build):
    (build.folder / HISTORY_FILE).write_text("not a database" * 100)
    build(log_of(USUAL, "a.cc"))
    assert len(build.notices) == 1
    assert "not built in this workspace before" in build(log_of(USUAL, "a.cc"))


def test_a_cut_or_garbled_log_never_fails_a_build(build):
    log = log_of(USUAL, "a.cc", "b.cc")
    journal = Journal(build.folder, lambda _: None)

    @given(st.integers(0, len(log)), st.binary(max_size=20))
    def check(length, garbage):
        (build.folder / "log").write_bytes(log[:length] + garbage)
        assert len(journal.read(build.folder / "log", "compact")) <= 2

    check()


def test_only_damage_before_the_end_of_a_log_is_warned_of(build):
    log = log_of(USUAL, "a.cc", "b.cc")
    build(log[:-5])
    assert (build.compiled, build.notices) == (["a.cc", "b.cc"], [])
    build(b"\x02\xff\xff" + log)
    assert len(build.notices) == 1


@pytest.mark.parametrize("form", ["binary", "json"])
def test_a_log_in_the_form_that_the_user_asked_for_is_read(build, form):
    arguments, output = [CLANG, "-O2", "-c", "a.cc"], "bazel-out/a.cc.o"
    if form == "json":
        spawn = {"commandArgs": arguments, "listedOutputs": [output], "mnemonic": "CppCompile"}
        inputs = [{"path": "a.cc", "digest": {"hash": "2"}}]
        log = json.dumps({**spawn, "inputs": inputs}, indent=2).encode()
    else:
        source = message_class("File")(path=b"a.cc", digest={"hash": b"2"})
        spawn = message_class("SpawnExec")(
            arguments=map(str.encode, arguments),
            listed_outputs=[output.encode()],
            mnemonic=b"CppCompile",
            inputs=[source.SerializeToString()],
            target=b"//a_label_that_makes_this_log_longer_than_an_empty_one",
        )
        log = delimited(spawn)
    assert "file a.cc changed" in build(log, form=form)
    assert build.compiled == ["a.cc"]
