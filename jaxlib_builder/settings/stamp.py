"""Version stamps, as JAX's wheel rules take them: four `ML_WHEEL_*` repository variables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from packaging.version import InvalidVersion, Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.system import git

_PREFIX = "--repo_env=ML_WHEEL_"
_VARIABLES = ("TYPE", "BUILD_DATE", "GIT_HASH", "VERSION_SUFFIX")


@dataclass(frozen=True)
class Stamp:
    """The values of the four variables. Empty text stands for one that is not set."""

    type: str = ""
    date: str = ""
    git_hash: str = ""
    custom_suffix: str = ""

    @classmethod
    def of(cls, settings: Settings, workspace: Path) -> Self:
        """Returns the stamp that settings ask for. Variables in --bazel_options win."""
        flags = (
            settings.wheel_type,
            settings.wheel_build_date,
            settings.wheel_git_hash,
            settings.wheel_version_suffix,
        )
        given = dict(
            option.removeprefix(_PREFIX).partition("=")[::2]
            for option in settings.bazel_options
            if option.startswith(_PREFIX)
        )
        kind, date, git_hash, suffix = (
            given.get(name, flag or "") for name, flag in zip(_VARIABLES, flags, strict=True)
        )
        if settings.wheel_type == kind == "nightly":
            date = date or f"{datetime.now(UTC):%Y-%m-%d}"
        if settings.wheel_type == kind == "custom" and not (date or git_hash or suffix):
            git_hash, date = _last_commit(workspace)
        return cls(kind, date, git_hash, suffix).normalised()

    @classmethod
    def in_variables(cls, variables: Mapping[str, str]) -> Self:
        return cls(*(variables.get(f"ML_WHEEL_{name}", "").strip() for name in _VARIABLES))

    def normalised(self) -> Self:
        """Returns this stamp in PEP 440's normal form, or unchanged if that is what it gives.

        JAX's rule expects a file with the version as typed, and setuptools writes the normal form.
        """
        if self.type not in ("release", "custom"):
            return self
        bare = replace(self, custom_suffix="")
        if bare.suffix != bare.suffix.lower():
            bare = replace(bare, git_hash=self.git_hash.lower())
        ending = self.custom_suffix.strip()
        if "+" in bare.suffix:  # A version has only one local part.
            ending = ending.replace("+", ".")
        stamp = replace(bare, custom_suffix=ending)
        try:
            normal = str(Version(f"1{stamp.suffix}"))[1:]
        except InvalidVersion:
            return self  # Preflight refuses it.
        if normal == stamp.suffix or not normal.startswith(bare.suffix):
            return stamp
        return replace(bare, custom_suffix=normal.removeprefix(bare.suffix))

    def fixed_in(self, settings: Settings) -> Settings:
        """Returns settings that give this same stamp after midnight, or after another commit."""
        # The user's options come last in Bazel, so they need the normal form too.
        ours = {option.rpartition("=")[0]: option for option in self.options}
        return replace(
            settings,
            wheel_build_date=self.date or None,
            wheel_git_hash=self.git_hash or None,
            bazel_options=tuple(ours.get(o.rpartition("=")[0], o) for o in settings.bazel_options),
        )

    @property
    def options(self) -> tuple[str, ...]:
        values = (self.type, self.date, self.git_hash, self.custom_suffix)
        pairs = zip(_VARIABLES, values, strict=True)
        return tuple(f"{_PREFIX}{name}={value}" for name, value in pairs if value)

    @property
    def suffix(self) -> str:
        """What follows the project's own version. With no type, nothing does."""
        dev = f".dev{self.date.replace('-', '')}" if self.date else ""
        local = f"+{self.git_hash.lstrip('0')[:9]}" if self.git_hash else ""
        custom = self.custom_suffix.replace("-", "")
        suffixes = {
            "snapshot": ".dev0+selfbuilt",
            "release": custom,
            "nightly": dev,
            "custom": dev + local + custom,
        }
        return suffixes.get(self.type, "")


def _last_commit(workspace: Path) -> tuple[str, str]:
    if commit := git.last_commit(workspace):
        return commit
    raise RefusedError(
        f"--wheel_type=custom stamps the last commit, and git finds none in {workspace}.",
        "Commit first, or pass --wheel_git_hash, --wheel_build_date or --wheel_version_suffix.",
    )
