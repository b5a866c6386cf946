"""What a preflight check is given and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.startup import rc_files_read
from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import Plan, toolchains_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.locks import Lock
from jaxlib_builder.store.store import Store


@dataclass(frozen=True)
class Request:
    """The plans to check, with the settings and the machine that they were made for."""

    plans: tuple[Plan, ...]
    settings: Settings
    host: Host

    @property
    def plan(self) -> Plan:
        """The first plan, which stands for all: they differ only in their Python."""
        return self.plans[0]

    @property
    def compiles(self) -> bool:
        return any(wheel.is_compiled for wheel in self.plan.wheels)

    @property
    def toolchains(self) -> list[Lock]:
        return toolchains_of(self.plans)

    @cached_property
    def left_to_download(self) -> int:
        """The bytes of the toolchains that are still to be fetched."""
        return sum(map(Store(self.host).left_to_download, self.toolchains))

    @cached_property
    def rc(self) -> RcFiles:
        """The rc files that Bazel will read, with those that ours imports but not ours itself."""
        names = rc_files_read(self.settings.bazel_startup_options, self.host.environment)
        return RcFiles(self.plan.bazel_workspace, *self.plan.options.imports, *names)

    @cached_property
    def variables(self) -> dict[str, str]:
        """What Bazel's repository rules will find in their environment."""
        given = self.rc.repository_variables(self.plan.options.shared)
        # An option with no value passes the environment's on.
        return {**self.host.environment, **{name: value for name, value in given.items() if value}}


Check = Callable[[Request], Iterator[Problem]]


def warning(message: str, advice: str) -> Problem:
    return Problem(message, advice, is_warning=True)


def in_gib(size: int) -> str:
    return f"{size / 2**30:.1f} GiB"
