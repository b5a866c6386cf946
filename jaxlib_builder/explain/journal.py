"""Keeps the record of a run up to date as its Bazel commands finish."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.explain.changes import changes
from jaxlib_builder.explain.last_build import LastBuild
from jaxlib_builder.settings.shown import without_secrets

# An empty compact log holds one entry, which names the invocation.
_LARGEST_EMPTY_LOG = 100


class Journal:
    def __init__(self, folder: Path, emit: Emit) -> None:
        self._folder, self._emit = folder, emit
        self._record, self._has_built = LastBuild(), False
        with suppress(RefusedError):
            self._record.options = LastBuild.load(folder).options

    def note_options(self, options: Sequence[str]) -> None:
        record, shown = self._record, list(map(without_secrets, options))
        if record.options:
            found = [*record.option_changes, *changes(record.options, shown)]
            record.option_changes = list(dict.fromkeys(found))
        record.options, self._has_built = shown, True

    def read(self, log: Path, form: str) -> list[str]:
        """Returns a source for each compiler run that no cache answered."""
        if not log.is_file() or log.stat().st_size <= _LARGEST_EMPTY_LOG:
            return []
        from jaxlib_builder.explain.causes import with_causes
        from jaxlib_builder.explain.execution_log import read_log
        from jaxlib_builder.explain.history import opened_history

        compiled = []
        try:
            with opened_history(self._folder) as history:
                for spawn, causes in with_causes(read_log(log, form), history):
                    source = spawn.source
                    action = f"{spawn.mnemonic} {source or spawn.target}"
                    self._record.add(action, causes, spawn.seconds, spawn.cache_hit)
                    if source and not spawn.cache_hit and not spawn.failed:
                        compiled.append(source)
        except Exception as error:  # Four libraries' errors, none worth a finished build.
            text = f"Cannot read {log} ({error}), so what is reported of this build is incomplete."
            self._emit(Notice(text, is_warning=True))
        return sorted(compiled)

    def save(self, *, succeeded: bool) -> None:
        """A run that only fetches leaves the last build's record alone."""
        if self._has_built:
            self._record.succeeded = succeeded
            self._record.save(self._folder)
