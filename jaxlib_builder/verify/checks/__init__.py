"""The checks. Each file here ends with `CHECKS = Checks(...)`, and is found by being here."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Expectations

_Wheels = Sequence[WheelFacts]


class Checks(NamedTuple):
    """One file's checks, grouped by what they need to see. The groups run in this order."""

    # Scripts name these in --ignore, so an id never changes. The manual needs a row for each.
    ids: tuple[str, ...]
    # Given the wheel alone.
    of_wheel: Sequence[Callable[[WheelFacts], Iterable[Defect]]] = ()
    # Also given what was asked of it, and every wheel of which the same was asked.
    of_request: Sequence[Callable[[WheelFacts, Expectations, _Wheels], Iterable[Defect]]] = ()
    # Also given the other wheels that are being verified.
    of_set: Sequence[Callable[[WheelFacts, _Wheels], Iterable[Defect]]] = ()
    # Within a group, files with lower numbers report first.
    order: int = 1000


def find_checks() -> list[Checks]:
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    found = (importlib.import_module(name).CHECKS for name in names)
    return sorted(found, key=lambda checks: checks.order)
