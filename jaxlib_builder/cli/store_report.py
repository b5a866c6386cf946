"""Toolchains as `toolchains` and `doctor` show them."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from rich.console import Console

from jaxlib_builder.cli.words import counted, format_size
from jaxlib_builder.provision.contents import workspaces_using
from jaxlib_builder.provision.locks import Lock, all_locks
from jaxlib_builder.provision.store import Store

State = Literal["ready", "missing", "damaged", "superseded"]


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
            state=_state_of(store, lock) if lock in current else "superseded",
            installed=store.has(lock),
            path=str(store.path_of(lock)),
            download_size=lock.download_size,
            workspaces=[str(each) for each in workspaces_using(store, lock)],
        )
        for lock in locks
    ]


def print_toolchains(console: Console, toolchains: Sequence[Toolchain]) -> None:
    titles = [f"{each['name']} {each['version']}" for each in toolchains]
    for title, toolchain in zip(titles, toolchains, strict=True):
        state: str = toolchain["state"]
        if state == "missing":
            state = f"{format_size(toolchain['download_size'])} to fetch"
        elif count := len(toolchain["workspaces"]):
            state += f", used by {counted(count, 'workspace')}"
        style = None if toolchain["installed"] else "dim"
        console.print(f"  {title:{max(map(len, titles))}}  {state}", style=style)


def _state_of(store: Store, lock: Lock) -> State:
    if not store.has(lock):
        return "missing"
    return "damaged" if store.damage_to(lock) else "ready"
