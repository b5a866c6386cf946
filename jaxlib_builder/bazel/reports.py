"""The files in which one Bazel build reports what it did."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.version import is_pinned_before

_FORMS = {
    "execution_log_compact_file": "compact",
    "experimental_execution_log_compact_file": "compact",
    "execution_log_binary_file": "binary",
    "execution_log_json_file": "json",
}


class Reports:
    """Bazel writes each report once, so one that the user asks for is read where it goes."""

    def __init__(self, options: Sequence[str], workspace: Path, folder: Path) -> None:
        self.arguments: list[str] = []
        self._own_files: list[Path] = []
        self._pipe: Path | None = None

        if users := last_value(options, "build_event_json_file"):
            self.events = workspace / users
        else:
            self.events = self._ask("build_event_json_file", folder / "events.json")
        if not any("build_event_json_file_path_conversion" in option for option in options):
            # Otherwise Bazel uploads each file that an event names, and waits for that at the end.
            self.arguments.append("--nobuild_event_json_file_path_conversion")

        if asked := [
            (form, log) for name, form in _FORMS.items() if (log := last_value(options, name))
        ]:
            self.form, self.log = asked[0][0], workspace / asked[0][1].removeprefix("%workspace%/")
        elif is_pinned_before(workspace, 7, 4):
            self.form, self.log = "binary", folder / "execution.log.zst"
            self._own_files.append(self.log)
            # In Bazel 6, only this option streams the log without a copy in /tmp.
            is_6 = is_pinned_before(workspace, 7, 0)
            option = "experimental_execution_log_file" if is_6 else "execution_log_binary_file"
            self._pipe = self._ask(option, folder / "execution.pipe")
            self.arguments.append("--noexecution_log_sort")
        else:
            self.form = "compact"
            self.log = self._ask("execution_log_compact_file", folder / "execution.log.zst")

    def _ask(self, option: str, path: Path) -> Path:
        self.arguments.append(f"--{option}={path}")
        self._own_files.append(path)
        return path

    @contextmanager
    def being_written(self) -> Iterator[None]:
        for path in self._own_files:
            path.unlink(missing_ok=True)
        with _compressing(self._pipe, self.log) if self._pipe else nullcontext():
            yield


@contextmanager
def _compressing(pipe: Path, destination: Path) -> Iterator[None]:
    """The binary log repeats every header for every compile: many gigabytes, for XLA."""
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
