"""Toolchains as `toolchains` and `doctor` show them."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, TypedDict

from rich.console import Console

from jaxlib_builder.cli.render.output import Output, counted, format_size
from jaxlib_builder.store.contents import Removal, workspaces_using
from jaxlib_builder.store.locks import LIBRARIES, Lock
from jaxlib_builder.store.published import current_locks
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


def show(output: Output, store: Store, locks: Sequence[Lock]) -> None:
    described = describe(store, locks)
    if output.as_json:
        output.print_json({"store": str(store.toolchains_dir), "toolchains": described})
    else:
        output.results.print(f"Toolchains in {store.toolchains_dir}", style="bold")
        print_toolchains(output.results, described)


def show_export(output: Output, store: Store, locks: Sequence[Lock], file: Path) -> None:
    line = f"{file}: {counted(len(locks), 'toolchain')}, {format_size(file.stat().st_size)}"
    output.show({"bundle": str(file), "toolchains": describe(store, locks)}, [line])


def show_pruned(
    output: Output, store: Store, removals: Sequence[Removal], *, dry_run: bool
) -> None:
    freed = sum(removal.size for removal in removals)
    paths = [str(removal.path) for removal in removals]
    toolchains = (each for each in removals if each.path.parent == store.toolchains_dir)
    lines = [f"{each.path.name}: {format_size(each.size)}" for each in toolchains]
    summary = f"{'Would free' if dry_run else 'Freed'} {format_size(freed)}, archives included."
    lines.append(summary if removals else "Nothing to prune.")
    output.show({"removed": paths, "freed": freed, "dry_run": dry_run}, lines)


def describe(store: Store, locks: Sequence[Lock]) -> list[Toolchain]:
    current = current_locks()
    return [
        Toolchain(
            name=lock.full_name,
            version=lock.version,
            state=_state_of(store, lock, current),
            installed=store.has(lock),
            path=str(store.path_of(lock)),
            download_size=lock.download_size,
            workspaces=[str(each) for each in workspaces_using(store, lock)],
        )
        for lock in locks
    ]


def print_toolchains(console: Console, toolchains: Sequence[Toolchain]) -> None:
    """Prints a row for each. Many unfetched versions of one toolchain share a row."""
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


def _state_of(store: Store, lock: Lock, current: Sequence[Lock]) -> State:
    if lock.name != LIBRARIES and lock not in current:
        return "superseded"
    if not store.has(lock):
        return "missing"
    return "damaged" if store.damage_to(lock) else "ready"
