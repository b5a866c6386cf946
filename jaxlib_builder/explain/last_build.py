"""The record that `explain` prints: what the last run of the tool did in a workspace, and why."""

import heapq
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system.files import write_private

_FILE = "last_build.json"
_SCHEMA = 1
_MOST_GROUPS = 500
_MOST_EXAMPLES = 3
_MOST_SLOW = 10

Kind = Literal[
    "option", "order", "environment", "toolchain", "file", "new_file", "generated",
    "new", "failed", "lost", "other",
]  # fmt: skip


class Cause(NamedTuple):
    kind: Kind
    name: str = ""
    before: str | None = None
    after: str | None = None


class Timing(NamedTuple):
    seconds: float
    action: str


@dataclass
class Group:
    """The actions that one cause made out of date. An action can have several causes."""

    executed: int = 0
    cached: int = 0
    seconds: float = 0.0
    examples: list[str] = field(default_factory=list)


@dataclass
class LastBuild:
    """The record of a run. `options` are those of its last Bazel command."""

    options: list[str] = field(default_factory=list)
    option_changes: list[str] = field(default_factory=list)
    succeeded: bool = False
    executed: int = 0
    cached: int = 0
    groups: dict[Cause, Group] = field(default_factory=dict)
    slowest: list[Timing] = field(default_factory=list)

    def add(self, action: str, causes: Sequence[Cause], seconds: float, cache_hit: bool) -> None:
        self.executed += not cache_hit
        self.cached += cache_hit
        seconds = 0.0 if cache_hit else seconds
        if not cache_hit:
            keep = heapq.heappush if len(self.slowest) < _MOST_SLOW else heapq.heappushpop
            keep(self.slowest, Timing(seconds, action))
        if len(self.groups) >= _MOST_GROUPS:
            causes = [cause for cause in causes if cause in self.groups] or [Cause("other")]
        for cause in causes:
            group = self.groups.setdefault(cause, Group())
            group.executed += not cache_hit
            group.cached += cache_hit
            group.seconds += seconds
            if len(group.examples) < _MOST_EXAMPLES and action not in group.examples:
                group.examples.append(action)

    def save(self, folder: Path) -> None:
        groups = [[cause, asdict(group)] for cause, group in self.groups.items()]
        document = {"schema": _SCHEMA, **vars(self), "groups": groups}
        write_private(folder / _FILE, json.dumps(document))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            if (schema := fields.pop("schema")) != _SCHEMA:
                raise ValueError(f"its format is version {schema}")
            fields["groups"] = {Cause(*cause): Group(**group) for cause, group in fields["groups"]}
            fields["slowest"] = [Timing(*timing) for timing in fields["slowest"]]
            return cls(**fields)
        except FileNotFoundError as error:
            raise RefusedError(
                "No build has run in this workspace yet.", "Run `jaxlib-builder build` first."
            ) from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusedError(
                f"Cannot read the record of the last build, {folder / _FILE}: {error}.",
                "The next build writes it again.",
            ) from error
