"""Checks that a wheel fits the others of its set.

A set may span Pythons, machines, accelerators and versions, and may lack a wheel altogether. But
where it has wheels of a distribution that this one depends on, one of them must suit.
"""

import collections
from collections.abc import Iterator, Sequence

from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import (
    JAX_PLUGIN,
    are_for_different_gpus,
    depends_on,
    fit_together,
    tags_overlap,
    unmet_requirement,
    version_conflict,
)
from jaxlib_builder.wheels.layout import compressed_tags
from jaxlib_builder.wheels.sources import recorded_sources

_ONE_RUN = "Build the wheels together in one run, or take them from one release."


def check_partners(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    partners = collections.defaultdict(list)
    for other in others:
        if depends_on(wheel, other):
            partners[other.distribution].append(other)
    for distribution, candidates in partners.items():
        alike = [other for other in candidates if tags_overlap(wheel, other)]
        yield from _check_versions(wheel, distribution, alike or candidates)
        if not alike:
            ours = compressed_tags(wheel.tags)
            tags = _listed({compressed_tags(other.tags) for other in candidates})
            message = f"is for {ours}, but the set has {distribution} only for {tags}"
            yield Defect("set-abi", "", message, _ONE_RUN)


def _check_versions(
    wheel: WheelFacts, distribution: str, candidates: list[WheelFacts]
) -> Iterator[Defect]:
    versions = {str(other.name.version): other for other in candidates if other.name}
    present = f"but the set has {distribution} {_listed(set(versions))}"
    if all(conflicts := [version_conflict(wheel, other) for other in candidates]):
        yield Defect("set-version", "", f"{conflicts[0]}, {present}", _ONE_RUN)
    elif all(unmet := [unmet_requirement(wheel, distribution, *each) for each in versions.items()]):
        advice = "Install it with --no-deps, or build with --wheel_type=release."
        yield Defect("set-version", "", f"{unmet[0]}, {present}", advice, "warning")


def check_pjrt(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    """Finds a JAX plugin that comes with another toolkit's PJRT wheel in place of its own."""
    plugin = JAX_PLUGIN.fullmatch(wheel.distribution)
    if not plugin or plugin["part"] != "plugin":
        return
    names = {other.distribution for other in others}
    if (own := f"jax-{plugin['accelerator']}-pjrt") in names:
        return
    for found in filter(None, map(JAX_PLUGIN.fullmatch, sorted(names))):
        is_rival = (found["vendor"], found["part"]) == (plugin["vendor"], "pjrt")
        if is_rival and f"jax-{found['accelerator']}-plugin" not in names:
            yield Defect("set-version", "", f"needs {own}, but the set has {found[0]}", _ONE_RUN)


def check_sources(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    """Finds a kernel plugin built from other versions of the sources than its project's wheel."""
    project = wheel.base_distribution
    bases = [o for o in others if o.distribution == project and fit_together(wheel, o)]
    ours = recorded_sources(wheel.build_record)
    theirs = [recorded_sources(base.build_record) for base in bases]
    changed = [sorted(p for p in ours if each.get(p, ours[p]) != ours[p]) for each in theirs]
    if changed and all(changed):
        message = f"and {bases[0].path.name} were built from different versions of {changed[0][0]}"
        yield Defect("set-sources", "", message, _ONE_RUN)


def check_file_conflicts(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    for other in others:
        # Reported once for each pair.
        if wheel.distribution > other.distribution and fit_together(wheel, other):
            # A project's plugins for two GPUs hold its modules at the same import paths.
            are_rivals = are_for_different_gpus((wheel, other))
            for path in sorted(wheel.installed.keys() & other.installed.keys()):
                yield Defect(
                    "file-conflict",
                    wheel.installed[path],
                    f"is also in {other.path.name}; removing either would break the other",
                    "Install only one of them." if are_rivals else "Keep the file in one of them.",
                    "warning" if are_rivals else "error",
                )


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names))


CHECKS = Checks(
    order=90,
    ids=("set-version", "set-abi", "set-sources", "file-conflict"),
    of_set=(check_partners, check_pjrt, check_sources, check_file_conflicts),
)
