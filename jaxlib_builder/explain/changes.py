"""How one build's options differ from another's."""

import re
from collections.abc import Sequence

# These decide where and how fast an action runs, not what it makes. Some hold secrets.
_COST_NOTHING = re.compile(
    r"--(no)?(experimental_)?(jobs|disk_cache|remote_|credential_|local_|bes_|repository_|fetch)"
    r"|--distdir=|--repo_env=HERMETIC_\w+_ROOT="
)
_NAME_AND_VALUE = re.compile(r"(--(?:\w+_env|define|override_\w+)=[^=]*|[^=]*)=?(.*)", re.DOTALL)
_ADD_UP = re.compile(r"--(config|features|\w*opt)")


def changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """A phrase for each difference that can make Bazel redo work."""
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
        if not _COST_NOTHING.match(option) and (parts := _NAME_AND_VALUE.fullmatch(option)):
            named[option if _ADD_UP.fullmatch(parts[1]) else parts[1]] = option
    return named
