"""Turns a failed Bazel command into its cause and the next step."""

import codecs
import re
from pathlib import Path

from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.errors import BuilderError, InterruptedRunError, Problem

# Exit statuses are from "Calling Bazel from scripts" in Bazel's manual.
_BAD_COMMAND_LINE = 2
_INTERRUPTED = 8

_FEWER_JOBS = "Pass --jobs with a lower number, or add memory; finished work is kept."
_MEND = "Mend the cause above and run again; finished work is kept."
_BY_STATUS = {
    1: ("The build failed.", _MEND),
    9: ("Another Bazel command is running in this workspace.", "Wait for it, and run again."),
    33: (
        "Bazel's server ran out of memory.",
        "Pass --bazel_startup_options=--host_jvm_args=-Xmx8g or more, or a lower --jobs.",
    ),
    36: ("Bazel met a fault of this machine (exit status 36).", _MEND),
    37: ("Bazel crashed (exit status 37).", "Run again; finished work is kept."),
    38: ("Bazel could not reach its build event service.", "Check --bes_backend, or run again."),
    45: ("The build event service refused Bazel's events.", "Check --bes_backend."),
}
_BY_TEXT = {
    r"No space left on device|Disk quota exceeded": (
        "The disk is full.",
        "Free some space, lower --disk_cache_size, or move JAXLIB_BUILDER_CACHE_DIR.",
    ),
    r"Server terminated abruptly": (
        "Bazel's server was killed, most likely because the machine ran out of memory.",
        _FEWER_JOBS,
    ),
    r"failed: \((Killed|Exit 137)\)|command: Killed|Killed signal terminated|due to signal 9"
    r"|^Killed$|LLVM ERROR: out of memory|virtual memory exhausted": (
        "A compiler was killed, most likely because the machine ran out of memory.",
        _FEWER_JOBS,
    ),
    r"download is disabled|fetching repositories is disabled": (
        "Bazel needs a dependency that it has not fetched, and downloads are off.",
        "Give its file with --bazel_options=--distdir=DIR. In a JAX checkout with a network, "
        "`jaxlib-builder toolchains fetch` with this build's other flags gets them all.",
    ),
    r"Error downloading": (
        "Bazel could not download a dependency.",
        "Check the network and proxy, or give the files with --bazel_options=--distdir=DIR.",
    ),
}

_ENCODINGS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


class BadInvocationError(BuilderError):
    """A failure caused by the Bazel program or its options, and not by the workspace."""


def failure(status: int, transcript: Transcript, log: Path) -> BuilderError:
    """Returns the error to raise for a Bazel command that exited with `status`."""
    details = transcript.errors()
    kind = BuilderError
    if transcript.ran_tool:
        message, advice = f"The program that Bazel ran exited with status {status}.", _MEND
    elif status == _INTERRUPTED:
        return InterruptedRunError()
    elif status == _BAD_COMMAND_LINE:
        kind, message = BadInvocationError, "Bazel rejected its command line."
        advice = "Check --bazel_options and --bazel_startup_options."
    elif status < 0:
        message, advice = f"Bazel was killed by signal {-status}.", _FEWER_JOBS
    elif marked := _files_with_a_mark(details):
        message, advice = "\n".join(each.message for each in marked), marked[0].advice
    else:
        known = (said for text, said in _BY_TEXT.items() if re.search(text, details, re.M))
        general = f"Bazel failed with exit status {status}.", _MEND
        message, advice = next(known, _BY_STATUS.get(status, general))
    return kind(message, advice, details=details, log=log)


def _files_with_a_mark(details: str) -> list[Problem]:
    """Finds the byte order marks behind the "invalid character" errors that Bazel printed."""
    names = dict.fromkeys(re.findall(r"^ERROR: (.+?):1:\d+: invalid character", details, re.M))
    return [problem for name in names if (problem := byte_order_mark_in(Path(name)))]


def byte_order_mark_in(path: Path, *, is_rc_file: bool = False) -> Problem | None:
    """Returns a problem if a file starts with a byte order mark, as Windows editors write."""
    try:
        with path.open("rb") as file:
            line = file.readline(1024)
    except OSError:
        return None
    mark = next(filter(line.startswith, _ENCODINGS), None)
    # In an rc file the mark spoils only the first line, so a comment or a blank there is safe.
    says_nothing = line.removeprefix(codecs.BOM_UTF8).strip()[:1] in (b"", b"#")
    if mark is None or (is_rc_file and says_nothing):
        return None
    return Problem(
        f"{path} starts with a {_ENCODINGS[mark]} byte order mark, which Bazel cannot read.",
        "Save it as UTF-8 without a byte order mark (BOM).",
    )
