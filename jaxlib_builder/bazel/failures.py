"""Turns a failed Bazel command into its cause and the next step."""

import codecs
import re
from pathlib import Path

from jaxlib_builder.bazel.downloads import Download, failed_downloads
from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.errors import BuilderError, InterruptedRunError, Problem

# Exit statuses are from "Calling Bazel from scripts" in Bazel's manual.
_BAD_COMMAND_LINE = 2
_INTERRUPTED = 8

REGISTRY_FAILED = "Error accessing registry"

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
    r"PKIX path (building|validation) failed": (
        "Bazel could not download a file: the server's certificate is not trusted.",
        "Bazel reads a Java trust store, not SSL_CERT_FILE. Name one that holds your company's "
        "authority with --bazel_startup_options=--host_jvm_args=-Djavax.net.ssl.trustStore=FILE.",
    ),
    REGISTRY_FAILED: (
        "Bazel could not read a module registry, whose files --distdir cannot serve.",
        "Check the network and proxy, or name a copy with --bazel_options=--registry=file:///DIR.",
    ),
}
_DOWNLOADS_ARE_OFF = r"download is disabled|fetching repositories is disabled"
_DISTDIR = "--bazel_options=--distdir=DIR"
_FETCH_AHEAD = (
    "In a JAX checkout with a network, `jaxlib-builder toolchains fetch` with this build's other "
    "flags, less --offline, gets them all."
)

_ENCODINGS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


class BadInvocationError(BuilderError):
    """A failure caused by the Bazel program or its options, and not by the workspace."""


def failure(status: int, transcript: Transcript, log: Path, rules_log: Path) -> BuilderError:
    """Returns the error to raise for a Bazel command that exited with `status`.

    `log` holds its output, and `rules_log` is its record of what repository rules did.
    """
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
    elif known := [said for text, said in _BY_TEXT.items() if re.search(text, details, re.M)]:
        message, advice = known[0]
    elif re.search(f"{_DOWNLOADS_ARE_OFF}|Error downloading", details):
        downloads = failed_downloads(transcript.all_errors(), rules_log)
        message, advice = _missing(downloads, are_off=bool(re.search(_DOWNLOADS_ARE_OFF, details)))
    else:
        general = f"Bazel failed with exit status {status}.", _MEND
        message, advice = _BY_STATUS.get(status, general)
    return kind(message, advice, details=details, log=log)


def _missing(downloads: list[Download], *, are_off: bool) -> tuple[str, str]:
    """Returns the message and the advice for downloads that failed or were not allowed."""
    names = ", ".join(dict.fromkeys(each.file_name for each in downloads)) or "a dependency"
    if are_off:
        message = f"Bazel needs {names}, and downloads are off."
    else:
        message = f"Bazel could not download {names}."
    lines = [] if are_off else ["Check the network and proxy, or supply what is missing yourself."]
    if pinned := [each for each in downloads if each.checksum]:
        lines.append(f"Put each file in a folder under this name, and run again with {_DISTDIR}:")
        lines += map(_describe, pinned)
        lines.append("Bazel ignores a file with another checksum, and may then ask for more files.")
    if unpinned := [each for each in downloads if not each.checksum]:
        lines.append("--distdir cannot serve a download that has no sha256:")
        lines += map(_describe, unpinned)
        lines.append(
            "Add a sha256 where it is declared, or give an unpacked copy of the repository with "
            "--bazel_options=--override_repository=NAME=DIR."
        )
    if not downloads:
        lines.append(f"If it has a sha256, put its file in a folder and pass {_DISTDIR}.")
    return message, "\n".join([*lines, _FETCH_AHEAD] if are_off else lines)


def _describe(download: Download) -> str:
    facts = filter(None, [*download.urls, download.checksum])
    return "\n    ".join([f"  {download.file_name} (for {download.needed_by})", *facts])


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
