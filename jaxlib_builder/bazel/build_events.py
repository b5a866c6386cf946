"""Reads a build's outputs and action counts from its Build Event Protocol file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class BuildEvents:
    outputs: dict[str, list[Path]]
    executed: int
    cached: int


def read_build_events(path: Path) -> BuildEvents:
    execution_root = Path()
    file_sets: dict[str, Any] = {}
    targets: dict[str, Any] = {}
    summary: dict[str, Any] = {}
    with path.open("rb") as lines:
        for event in map(json.loads, lines):
            if "workspaceInfo" in event:
                execution_root = Path(event["workspaceInfo"]["localExecRoot"])
            elif "namedSetOfFiles" in event:
                file_sets[event["id"]["namedSet"]["id"]] = event["namedSetOfFiles"]
            elif "completed" in event and "aspect" not in event["id"]["targetCompleted"]:
                targets[event["id"]["targetCompleted"]["label"].lstrip("@")] = event["completed"]
            elif "buildMetrics" in event:
                summary = event["buildMetrics"].get("actionSummary", {})

    outputs = {
        label: [
            execution_root / file
            for group in completed.get("outputGroup", [])
            if group["name"] == "default"
            for file in _files(group, file_sets)
        ]
        for label, completed in targets.items()
    }
    return BuildEvents(outputs, *_executed_and_cached(summary))


def _files(holder: dict[str, Any], file_sets: dict[str, Any]) -> Iterator[Path]:
    # `uri` would be simpler, but it can point at a remote cache.
    for file in holder.get("files", []):
        yield Path(*file.get("pathPrefix", []), file["name"])
    for nested in holder.get("fileSets", []):
        yield from _files(file_sets[nested["id"]], file_sets)


def _executed_and_cached(summary: dict[str, Any]) -> tuple[int, int]:
    executed, cached = 0, summary.get("actionCacheStatistics", {}).get("hits", 0)
    for runner in summary.get("runnerCount", []):
        if runner["name"].endswith("cache hit"):
            cached += runner.get("count", 0)
        elif runner["name"] not in ("total", "internal"):
            executed += runner.get("count", 0)
    return executed, cached
