import pytest

from jaxlib_builder.bazel.failures import failure
from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.events import CommandOutput, StepAdvanced

LOG = """\
Loading: 1 packages loaded
[3 / 1,200] Compiling a.cc; 0s linux-sandbox ... (2 actions running)
INFO: From Compiling a.cc:
a.cc:1:1: warning: unused variable 'x'
[4 / 1,200] Compiling b.cc; 1s linux-sandbox
ERROR: BUILD:1: Compiling b.cc failed: (Exit 1): clang failed: error executing CppCompile command x

Use --sandbox_debug to see verbose messages from the sandbox
b.cc:2:3: error: expected ';'
Target //:b failed to build
INFO: Elapsed time: 2.3s
ERROR: Build did NOT complete successfully
"""


def read(text):
    events = []
    transcript = Transcript(events.append, events.append)
    for line in text.splitlines():
        transcript.add(line)
    return transcript, events


def test_errors_are_the_compilers_words_without_bazels_chatter():
    assert read(LOG)[0].errors().splitlines() == [
        "ERROR: BUILD:1: Compiling b.cc failed: (Exit 1): clang failed",
        "b.cc:2:3: error: expected ';'",
    ]


def test_progress_and_warnings():
    events = read(LOG)[1]
    assert StepAdvanced(3, 1200, "actions", "Compiling a.cc") in events
    shown = [e.line for e in events if isinstance(e, CommandOutput) and e.is_diagnostic]
    assert shown == ["INFO: From Compiling a.cc:", "a.cc:1:1: warning: unused variable 'x'"]


def test_a_flood_of_errors_is_cut():
    errors = read("ERROR: first\n" + "more\n" * 1000)[0].errors().splitlines()
    assert (errors[0], errors[-1]) == ("ERROR: first", "... and 921 more lines")


def test_an_unrecognised_failure_shows_its_last_line():
    assert read("starting\nno JDK found\n\n")[0].errors() == "no JDK found"


@pytest.mark.parametrize("mnemonic", ["", "CppCompile "], ids=["Bazel 6", "Bazel 7"])
def test_verbose_failures_shows_no_command_line(mnemonic):
    log = f"""\
ERROR: BUILD:1: Compiling b.cc failed: (Exit 1): clang failed: error executing {mnemonic}command (x)
  (cd /base/execroot/__main__ && \\
  exec env - \\
    PATH=/bin \\
  clang -c b.cc)
# Configuration: 1f
# Execution platform: @local_config_platform//:host
b.cc:2:3: error: expected ';'
"""
    assert read(log)[0].errors() == read(LOG)[0].errors()


def test_warnings_do_not_push_the_error_out():
    log = "ERROR: b.cc failed\n" + "b.h:1: warning: w\n" * 500 + "b.cc:2: error: e"
    errors = read(log)[0].errors().splitlines()
    assert errors[-1] == "b.cc:2: error: e"
    assert len(errors) < 15


@pytest.mark.parametrize(
    ("status", "log", "message", "advice"),
    [
        (1, "ERROR: BUILD:1: Compiling a.cc failed: (Killed): clang failed", "memory", "--jobs"),
        (1, "ERROR: x\nclang: error: unable to execute command: Killed", "memory", "--jobs"),
        (1, "ERROR: x\nnvcc error   : 'cicc' died due to signal 9", "memory", "--jobs"),
        (37, "Server terminated abruptly (error code: 14)", "server was killed", "--jobs"),
        (33, "FATAL: bazel ran out of memory and crashed.", "out of memory", "-Xmx"),
        (36, "ERROR: a.o (No space left on device)", "disk is full", "Free"),
        (1, "ERROR: x\nError downloading [https://a.test]", "download", "--distdir"),
        (1, "ERROR: x: Error downloading: PKIX path building failed", "certificate", "trustStore"),
        (32, "ERROR: x: Error accessing registry https://a.test/", "registry", "--registry"),
        (2, "ERROR: --x :: Unrecognized option: --x", "command line", "--bazel_options"),
        (2, "INFO: Running command line: tool\nusage: tool", "program that Bazel ran", "Mend"),
        (8, "ERROR: build interrupted", "Interrupted", "again"),
        (-9, "", "signal 9", "--jobs"),
    ],
)
def test_a_failure_names_its_cause_and_the_next_step(tmp_path, status, log, message, advice):
    error = failure(status, read(log)[0], tmp_path, tmp_path / "absent")
    assert message in error.message
    assert advice in error.advice
