"""Asks Bazel for its reports on a build, and reads the outputs and counts in its events."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.startup import is_pinned_before

_LOG_FORMS = {
    "execution_log_compact_file": "compact",
    "experimental_execution_log_compact_file": "compact",
    "execution_log_binary_file": "binary",
    "execution_log_json_file": "json",
}


class Reports:
    """The event file and the execution log of one build, and the `arguments` that ask for them.

    Bazel writes each report only once, so if the user asks for one, we read the user's file.
    """

    def __init__(self, options: Sequence[str], workspace: Path, folder: Path) -> None:
        self.arguments: list[str] = []
        self._own_files: list[Path] = []
        self._pipe: Path | None = None

        if users := last_value(options, "build_event_json_file"):
            self.events = workspace / users
        else:
            self.events = self._request("build_event_json_file", folder / "events.json")
        if not any("build_event_json_file_path_conversion" in option for option in options):
            # Otherwise Bazel uploads each file that an event names, and waits for that at the end.
            self.arguments.append("--nobuild_event_json_file_path_conversion")

        if asked := [
            (form, log) for name, form in _LOG_FORMS.items() if (log := last_value(options, name))
        ]:
            self.form, self.log = asked[0][0], workspace / asked[0][1].removeprefix("%workspace%/")
        elif is_pinned_before(workspace, 7, 4):
            self.form, self.log = "binary", folder / "execution.log.zst"
            self._own_files.append(self.log)
            # In Bazel 6, only this option streams the log without a copy in /tmp.
            is_6 = is_pinned_before(workspace, 7, 0)
            option = "experimental_execution_log_file" if is_6 else "execution_log_binary_file"
            self._pipe = self._request(option, folder / "execution.pipe")
            self.arguments.append("--noexecution_log_sort")
        else:
            self.form = "compact"
            self.log = self._request("execution_log_compact_file", folder / "execution.log.zst")

    def _request(self, option: str, path: Path) -> Path:
        self.arguments.append(f"--{option}={path}")
        self._own_files.append(path)
        return path

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Removes the last build's reports, and receives this build's while the block runs."""
        for path in self._own_files:
            path.unlink(missing_ok=True)
        with _compress_pipe(self._pipe, self.log) if self._pipe else nullcontext():
            yield


@contextmanager
def _compress_pipe(pipe: Path, destination: Path) -> Iterator[None]:
    """Compresses what Bazel writes to `pipe`: for XLA, a binary log takes many gigabytes."""
    import zstandard

    def compress() -> None:
        with pipe.open("rb") as source:
            try:
                with destination.open("wb") as target:
                    zstandard.ZstdCompressor().copy_stream(source, target)
            finally:
                while source.read(2**20):  # Bazel must never wait for us.
                    pass

    os.mkfifo(pipe, 0o600)
    thread = threading.Thread(target=compress, daemon=True)
    thread.start()
    try:
        # While this end is open the reader sees no end of file, however Bazel opens its own.
        with pipe.open("wb"):
            yield
    finally:
        # A server that outlives its client may keep the pipe open.
        thread.join(timeout=10)
        pipe.unlink(missing_ok=True)


class BuildEvents(NamedTuple):
    """What one Bazel command reported. `tests` has a status for each label, such as PASSED."""

    outputs: dict[str, list[Path]]
    aspect_outputs: list[Path]
    tests: dict[str, str]
    executed: int
    cached: int
    remote: int
    execution_root: Path


def read_build_events(path: Path) -> BuildEvents:
    execution_root = Path()
    file_sets: dict[str, Any] = {}
    targets: dict[str, Any] = {}
    aspects: list[dict[str, Any]] = []
    tests: dict[str, str] = {}
    summary: dict[str, Any] = {}
    for event in _events(path):
        if "workspaceInfo" in event:
            execution_root = _decode_folder(event["workspaceInfo"]["localExecRoot"])
        elif "namedSetOfFiles" in event:
            file_sets[event["id"]["namedSet"]["id"]] = event["namedSetOfFiles"]
        elif "completed" in event and "aspect" not in event["id"]["targetCompleted"]:
            targets[event["id"]["targetCompleted"]["label"].lstrip("@")] = event["completed"]
        elif "completed" in event:
            aspects += event["completed"].get("outputGroup", [])
        elif "testSummary" in event:
            label = event["id"]["testSummary"]["label"].lstrip("@")
            tests[label] = event["testSummary"].get("overallStatus", "NO_STATUS")
        elif "buildMetrics" in event:
            summary = event["buildMetrics"].get("actionSummary", {})

    outputs = {
        label: [
            execution_root / file
            for group in completed.get("outputGroup", [])
            if group["name"] == "default"
            for file in dict.fromkeys(_files(group, file_sets))  # Sets may overlap.
        ]
        for label, completed in targets.items()
    }
    of_aspects = dict.fromkeys(execution_root / f for g in aspects for f in _files(g, file_sets))
    return BuildEvents(outputs, list(of_aspects), tests, *_action_counts(summary), execution_root)


def _events(path: Path) -> Iterator[dict[str, Any]]:
    """Yields each whole event. A build that was cut short leaves no file, or half a line."""
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            with suppress(json.JSONDecodeError):
                yield json.loads(line)


def _decode_folder(text: str) -> Path:
    """Decodes a path from Bazel, which on Linux writes each byte as one Latin-1 character."""
    with suppress(UnicodeEncodeError):
        if (folder := Path(os.fsdecode(text.encode("latin-1")))).is_dir():
            return folder
    return Path(text)


def _files(holder: dict[str, Any], file_sets: dict[str, Any]) -> Iterator[Path]:
    # `uri` would be simpler, but it can point at a remote cache.
    for file in holder.get("files", []):
        yield Path(*file.get("pathPrefix", []), file["name"])
    for nested in holder.get("fileSets", []):
        yield from _files(file_sets[nested["id"]], file_sets)


def _action_counts(summary: dict[str, Any]) -> tuple[int, int, int]:
    """Returns how many actions were executed, were found in a cache, and ran remotely."""
    runners = {each["name"]: each.get("count", 0) for each in summary.get("runnerCount", [])}
    executed, cached = 0, summary.get("actionCacheStatistics", {}).get("hits", 0)
    for name, count in runners.items():
        if name.endswith("cache hit"):
            cached += count
        elif name not in ("total", "internal"):
            executed += count
    return executed, cached, runners.get("remote", 0)
