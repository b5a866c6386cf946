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
