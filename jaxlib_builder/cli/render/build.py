"""What `build`, `compile_commands` and `requirements_update` print, for people and as JSON."""

from __future__ import annotations

import dataclasses
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlib_builder.bazel.options import RC_FILE
from jaxlib_builder.cli.render.output import Output, counted, format_size, workspace_json
from jaxlib_builder.pipeline.build import Outcome
from jaxlib_builder.plan import Plan, toolchains_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.secrets import without_secrets

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from jaxlib_builder.output.publish import PublishedWheel


def load_ahead(output: Output) -> None:
    """Imports what `show` will need, for a caller that is waiting anyway."""
    if not output.as_json:
        import_module("rich.console")
        import_module("rich.table")


def show(
    output: Output, plans: Sequence[Plan], outcome: Outcome | None, host: Host, *, is_written: bool
) -> None:
    """Shows what was built or, with no outcome, the plans. `is_written` is about the rc file."""
    if output.as_json:
        output.print_json(as_json(plans, outcome))
    elif outcome:
        _print_outcome(output.results, outcome)
    else:
        print_plans(output.results, plans, host, is_written=is_written)


def show_compile_commands(output: Output, path: Path, sources: Collection[object]) -> None:
    fields: dict[str, object] = {"path": str(path), "sources": list(map(str, sources))}
    output.show(fields, [f"{path} covers {counted(len(sources), 'source')}."])


def show_python_lock_update(
    output: Output, root: Path, commands: Iterable[Iterable[str]], *, dry_run: bool
) -> None:
    shown = [list(map(without_secrets, command)) for command in commands]
    fields: dict[str, object] = {**workspace_json("jax", root), "options": [], "commands": shown}
    output.show(fields, map(shlex.join, shown) if dry_run else ())


def show_updated_locks(output: Output, root: Path, locks: Iterable[Path]) -> None:
    paths, workspace = list(map(str, locks)), workspace_json("kernels", root)
    output.show({**workspace, "options": [], "commands": [], "locks": paths}, paths)


def as_json(plans: Sequence[Plan], outcome: Outcome | None) -> dict[str, object]:
    first = plans[0]
    fields: dict[str, object] = {
        **workspace_json(first.kind.name, first.workspace),
        **_invocations(first),
        "toolchains": [
            {"name": lock.full_name, "version": lock.version} for lock in toolchains_of(plans)
        ],
    }
    if len(plans) > 1:
        fields["matrix"] = [{"python": p.python_version, **_invocations(p)} for p in plans]
    if outcome:
        fields["wheels"] = list(map(_wheel_as_json, outcome.wheels))
        if outcome.sdists:
            fields["sdists"] = [str(path) for path in outcome.sdists]
        fields["actions"] = dataclasses.asdict(outcome.actions)
    return fields


def _wheel_as_json(wheel: PublishedWheel) -> dict[str, object]:
    code = wheel.gpu_code
    return {
        "selector": wheel.selector,
        "path": wheel.path,
        "sha256": wheel.sha256,
        "gpu_code": {"sass": code.sass, "ptx": code.ptx, **({"gfx": code.gfx} if code.gfx else {})},
        "copyleft": wheel.copyleft,
    }


def _invocations(plan: Plan) -> dict[str, object]:
    commands = [plan.arguments_of(command) for command in plan.commands]
    imports = {"imports": plan.options.imports} if plan.options.imports else {}
    return {"options": _shown_options(plan), "commands": commands, **imports}


def _shown_options(plan: Plan) -> list[str]:
    return list(map(without_secrets, plan.options.shared))


def print_plans(console: Console, plans: Sequence[Plan], host: Host, *, is_written: bool) -> None:
    if toolchains := toolchains_of(plans):
        console.print("Toolchains", style="bold")
    for lock in toolchains:
        size = format_size(sum(archive.size for archive in lock.archives))
        console.print(f"  {lock.title}: {'ready' if Store(host).has(lock) else size + ' to fetch'}")
    for plan in plans[-1:] if is_written else plans:
        console.print(f"Options, {'in' if is_written else 'for'} {RC_FILE}", style="bold")
        for name in plan.options.imports:
            console.print(f"  import {name}")
        for option in _shown_options(plan):
            console.print(f"  {shlex.quote(option)}")
        console.print(f"Command{'s' * (len(plan.commands) > 1)}, not run", style="bold")
        for command in plan.commands:
            variables = [f"{k}={shlex.quote(v)}" for k, v in command.environment.items()]
            console.print(" ", *variables, shlex.join(plan.arguments_of(command)))


def _print_outcome(console: Console, outcome: Outcome) -> None:
    console.print()
    if packed := [wheel for wheel in outcome.wheels if wheel.sha256]:
        table = _table(console, packed, gap=" ")
        unbounded = console.options.update_width(sys.maxsize)
        if console.measure(table, options=unbounded).maximum > console.width:
            table = _table(console, packed, gap="\n")
        console.print(table, soft_wrap=False)
        console.print()
    actions = outcome.actions
    if actions.executed:
        remote = f", {actions.remote} remotely" if actions.remote else ""
        console.print(
            f"Actions: {actions.executed} run ({len(actions.compiled)} compiling{remote}), "
            f"{actions.cached} cached"
        )
    else:
        console.print("Actions: 0 run, all cached")
    for path in (*(wheel.path for wheel in packed), *outcome.sdists):
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        console.print(str(shown), style="bold")
    if folders := [str(wheel.path) for wheel in outcome.wheels if not wheel.sha256]:
        command = ["pip", "install", *(word for folder in folders for word in ("-e", folder))]
        console.print("To install, which is needed only once:")
        console.print(shlex.join(command), style="bold")


def _table(console: Console, wheels: Sequence[PublishedWheel], gap: str) -> Table:
    from rich import box
    from rich.table import Column, Table

    table = Table(
        Column("Wheel", overflow="fold"),
        Column("Size", justify="right", no_wrap=True),
        Column("Tag", overflow="fold"),
        Column("GPU code", overflow="fold"),
        box=box.SIMPLE_HEAD if console.is_terminal else None,
        pad_edge=False,
        show_edge=False,
    )
    if has_copyleft := any(wheel.copyleft for wheel in wheels):
        table.add_column("Copyleft libraries", overflow="fold")
    for wheel in wheels:
        copyleft = "\n".join(f"{name} ({license})" for name, license in wheel.copyleft.items())
        name, version, tag = wheel.path.stem.split("-", 2)
        python, _, platform = tag.rpartition("-")
        table.add_row(
            f"{name}{gap}{version}",
            format_size(wheel.size),
            f"{python}-{gap.strip(' ')}{platform}",
            str(wheel.gpu_code) or "-",
            *[copyleft or "-"] * has_copyleft,
        )
    return table
