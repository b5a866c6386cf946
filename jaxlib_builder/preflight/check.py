"""What a preflight check is given and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings


@dataclass(frozen=True)
class Request:
    plan: Plan
    settings: Settings
    host: Host


Check = Callable[[Request], Iterator[Problem]]
