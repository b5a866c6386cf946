"""Toolchains as `toolchains` and `doctor` show them."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, TypedDict

from rich.console import Console

from jaxlib_builder.cli.render.words import counted, format_size
from jaxlib_builder.store.contents import workspaces_using
from jaxlib_builder.store.locks import LIBRARIES, Lock, all_locks
from jaxlib_builder.store.store import Store

State = Literal["ready", "missing", "damaged", "superseded"]

_MOST_MISSING_ROWS = 5


class Toolchain(TypedDict):
    name: str
    version: str
    state: State
    installed: bool
    path: str
    download_size: int
    workspaces: list[str]


def describe(store: Store, locks: Sequence[Lock]) -> list[Toolchain]:
    current = all_locks()
    return [
        Toolchain(
            name=lock.name,
            version=lock.version,
            state=_state_of(store, lock) if _is_current(lock, current) else "superseded",
            installed=store.has(lock),
            path=str(store.path_of(lock)),
            download_size=lock.download_size,
            workspaces=[str(each) for each in workspaces_using(store, lock)],
        )
        for lock in locks
    ]


def print_toolchains(console: Console, toolchains: Sequence[Toolchain]) -> None:
    """The many versions of one toolchain that have not been fetched share a line."""
    rows = []
    for name, of_one_name in groupby(toolchains, key=lambda each: each["name"]):
        shown = list(of_one_name)
        missing = [each for each in shown if each["state"] == "missing"]
        folded = missing if len(missing) > _MOST_MISSING_ROWS else []
        rows += [_row(each) for each in shown if each not in folded]
        if folded:
            span = f"{folded[0]['version']} to {folded[-1]['version']}"
            rows.append((name, f"{len(folded)} versions to fetch, from {span}", "dim"))
    for title, state, style in rows:
        console.print(f"  {title:{max(len(row[0]) for row in rows)}}  {state}", style=style)


def _row(toolchain: Toolchain) -> tuple[str, str, str | None]:
    state: str = toolchain["state"]
    if state == "missing":
        state = f"{format_size(toolchain['download_size'])} to fetch"
    elif count := len(toolchain["workspaces"]):
        state += f", used by {counted(count, 'workspace')}"
    title = f"{toolchain['name']} {toolchain['version']}"
    return title, state, None if toolchain["installed"] else "dim"


def _is_current(lock: Lock, ours: Sequence[Lock]) -> bool:
    return lock.name == LIBRARIES or lock in ours


def _state_of(store: Store, lock: Lock) -> State:
    if not store.has(lock):
        return "missing"
    return "damaged" if store.damage_to(lock) else "ready"
