"""What `explain` prints, for people and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from jaxlib_builder.cli.render.output import Output, counted
from jaxlib_builder.explain.last_build import Cause, Group, LastBuild

_LINES_SHOWN = 8
_SLOWEST_SHOWN = 5
_PHRASES = {
    "order": "options were reordered or repeated",
    "toolchain": "toolchain {} changed",
    "file": "file {} changed",
    "new_file": "file {} is a new input",
    "generated": "generated file {} changed",
    "new": "not built in this workspace before",
    "failed": "failed or was interrupted last time",
    "lost": "outputs were removed, as by `bazel clean`, or an input was dropped",
    "other": "other causes",
}


def show(output: Output, build: LastBuild) -> None:
    groups = sorted(build.groups.items(), key=lambda item: -item[1].executed - item[1].cached)
    slowest = sorted(build.slowest, reverse=True)
    if not output.as_json:
        for line in _lines(build, groups, None if output.verbose else _LINES_SHOWN):
            output.results.print(line, style=None if line.startswith(" ") else "bold")
        return
    output.print_json(
        {
            "succeeded": build.succeeded,
            "actions": {"executed": build.executed, "cached": build.cached},
            "option_changes": build.option_changes,
            "causes": [{"message": _phrase(c), **c._asdict(), **asdict(g)} for c, g in groups],
            "slowest": [timing._asdict() for timing in slowest],
        }
    )


def _lines(build: LastBuild, groups: list[tuple[Cause, Group]], most: int | None) -> Iterator[str]:
    subject = "The last build" if build.succeeded else "The last build, which did not finish,"
    if not groups:
        yield f"{subject} ran nothing{': all was up to date' * build.succeeded}."
        return
    cached = f" and took {build.cached} from a cache" if build.cached else ""
    yield f"{subject} ran {counted(build.executed, 'action')}{cached}."
    yield from _section("Options", build.option_changes, most)
    yield from _section("Causes", [f"{_phrase(c)}: {_effect(g)}" for c, g in groups], most)
    slowest = sorted(build.slowest, reverse=True)[: most and _SLOWEST_SHOWN]
    yield from _section("Slowest", [f"{t.seconds:6.1f} s  {t.action}" for t in slowest], most)


def _section(title: str, lines: list[str], most: int | None) -> Iterator[str]:
    if lines:
        yield title
    yield from (f"  {line}" for line in lines[:most])
    if most and len(lines) > most:
        yield f"  ... and {len(lines) - most} more; --verbose shows them"


def _phrase(cause: Cause) -> str:
    if cause.kind in _PHRASES:
        return _PHRASES[cause.kind].format(cause.name)
    before, after = cause.before, cause.after
    if cause.kind == "option":
        if before and after:
            return f"option changed from {before} to {after}"
        return f"option {before or after} was {'removed' if before else 'added'}"
    subject = f"environment variable {cause.name} changed"
    if before is None and after is None:  # It may be a secret.
        return subject
    was, now = ("unset" if value is None else value or "empty" for value in (before, after))
    return f"{subject} from {was} to {now}"


def _effect(group: Group) -> str:
    ran = [f"{counted(group.executed, 'action')}, {group.seconds:.1f} s"] if group.executed else []
    return "; ".join([*ran, f"{group.cached} from a cache"] if group.cached else ran)
