"""Records a run as its Bazel commands finish: the options that changed, and the actions run."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.explain.last_build import LastBuild
from jaxlib_builder.system.secrets import without_secrets

# An empty compact log holds one entry, which names the invocation.
_LARGEST_EMPTY_LOG = 100
# A build that takes longer than this has probably run an action, and so has a log to read.
_SECONDS_OF_A_NO_OP = 1.0

# These decide where and how fast an action runs, not what it makes. Some hold secrets.
_CHANGES_NO_ACTION = re.compile(
    r"--(no)?(experimental_)?(jobs|disk_cache|remote_|credential_|local_|bes_|repository_|fetch)"
    r"|--distdir=|--repo_env=HERMETIC_\w+_ROOT="
)
_NAME_AND_VALUE = re.compile(r"(--(?:\w+_env|define|override_\w+)=[^=]*|[^=]*)=?(.*)", re.DOTALL)
_REPEATABLE = re.compile(r"--(config|features|\w*opt)")


class Journal:
    """The record of the run in progress, which `save` makes that of the last build."""

    def __init__(self, folder: Path, emit: Emit) -> None:
        self._folder, self._emit = folder, emit
        self._record, self._has_built = LastBuild(), False
        with suppress(RefusedError):
            self._record.options = LastBuild.load(folder).options

    def note_options(self, options: Sequence[str]) -> None:
        record, shown = self._record, list(map(without_secrets, options))
        if record.options:
            found = [*record.option_changes, *describe_changes(record.options, shown)]
            record.option_changes = list(dict.fromkeys(found))
        record.options, self._has_built = shown, True

    def read(self, log: Path, form: str) -> list[str]:
        """Adds a log to the record. Returns the source of each compile that no cache answered."""
        if not log.is_file() or log.stat().st_size <= _LARGEST_EMPTY_LOG:
            return []
        from jaxlib_builder.explain.causes import opened_history, with_causes
        from jaxlib_builder.explain.execution_log import read_log

        compiled = []
        try:
            with opened_history(self._folder) as history:
                for spawn, causes in with_causes(read_log(log, form), history):
                    source = spawn.source
                    action = f"{spawn.mnemonic} {source or spawn.target}"
                    self._record.add(action, causes, spawn.seconds, spawn.cache_hit)
                    if source and not spawn.cache_hit and not spawn.failed:
                        compiled.append(source)
        except Exception as error:  # No fault in a log or the history may fail a build.
            text = f"Cannot read {log} ({error}), so what is reported of this build is incomplete."
            self._emit(Notice(text, is_warning=True))
        return sorted(compiled)

    def save(self, *, succeeded: bool) -> None:
        """Saves the record, unless the run built nothing: then the last build's stays."""
        if self._has_built:
            self._record.succeeded = succeeded
            self._record.save(self._folder)


@contextmanager
def loading_log_reader() -> Iterator[None]:
    """Imports the log's reader during a block that lasts, so that nobody waits for it later."""
    timer = threading.Timer(_SECONDS_OF_A_NO_OP, import_module, ["jaxlib_builder.explain.causes"])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def describe_changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Returns a phrase for each difference in options that can make Bazel redo work."""
    old, new = _by_name(before), _by_name(after)
    phrases = []
    for name in {**new, **old}:
        if name not in old:
            phrases.append(f"added {new[name]}")
        elif name not in new:
            phrases.append(f"removed {old[name]}")
        elif old[name] != new[name]:
            was, now = (each[name][len(name) + 1 :] for each in (old, new))
            phrases.append(f"changed {name} from {was} to {now}")
    return phrases


def _by_name(options: Sequence[str]) -> dict[str, str]:
    named = {}
    for option in options:
        if not _CHANGES_NO_ACTION.match(option) and (parts := _NAME_AND_VALUE.fullmatch(option)):
            named[option if _REPEATABLE.fullmatch(parts[1]) else parts[1]] = option
    return named
