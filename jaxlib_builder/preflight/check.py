"""What a preflight check is given and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings


@dataclass(frozen=True)
class Request:
    plan: Plan
    settings: Settings
    host: Host


@dataclass(frozen=True)
class Problem:
    message: str
    advice: str
    is_warning: bool = False


Check = Callable[[Request], Iterator[Problem]]
