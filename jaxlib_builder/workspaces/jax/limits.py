"""Which versions of CUDA, its libraries and clang one checkout accepts, and how sure that is."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from jaxlib_builder.targets import cuda
from jaxlib_builder.workspaces.jax import pinned_rules
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.known_faults import FAULTS, Fault

# The clang that JAX's releases are built with.
TESTED_CLANG = 18

_OVERRIDE = re.compile(r"--override_(repository|module)=(xla|tsl|rules_ml_toolchain)=")


class Download(NamedTuple):
    """Something of NVIDIA's that JAX's rules download, unless a local copy is named."""

    title: str
    setting: str | None

    @property
    def variable(self) -> str:
        return f"HERMETIC_{self.title.upper()}_VERSION"

    @property
    def local_variable(self) -> str:
        return f"LOCAL_{self.title.upper()}_PATH"


DOWNLOADS = {
    "cuda": Download("CUDA", "cuda_version"),
    "cudnn": Download("cuDNN", "cudnn_version"),
    "nccl": Download("NCCL", "nccl_version"),
    "nvshmem": Download("NVSHMEM", None),
}


class Limits:
    """The limits of a checkout that is built with some Bazel options.

    A `part` is `clang` or a key of `DOWNLOADS`.
    """

    def __init__(self, checkout: Checkout, options: Sequence[str]) -> None:
        self._checkout, self._options = checkout, options
        self.rules = pinned_rules.row_for(checkout.pins, checkout.version)
        self.is_overridden = any(map(_OVERRIDE.match, options))

    @property
    def is_newer_than_the_table(self) -> bool:
        version = self._checkout.version
        return not version or version > pinned_rules.table()[-1].release

    @property
    def doubt(self) -> str | None:
        """Why the build may have other rules than the table says, or None if it has those."""
        if self.is_overridden:
            return "the build replaces XLA or its toolchain rules"
        if self.rules.pins == self._checkout.pins:
            return None
        if self.is_newer_than_the_table:
            return "the checkout is newer than any whose rules this tool knows"
        return f"the checkout's pins are not those of JAX {self.rules.release}"

    @cached_property
    def faults(self) -> list[Fault]:
        """The known faults that this checkout has, and that the options do not avoid."""
        return list(filter(self._has, FAULTS))

    def is_own(self, part: str, version: str) -> bool:
        """Says whether the checkout's own files name a version, as a default or for its rules."""
        number = re.escape(version)
        default = rf"{DOWNLOADS[part].variable}=[\"']?{number}(?![.\w])"
        text = self._checkout.text
        return bool(re.search(default, text(".bazelrc"))) or f'"{version}":' in text("WORKSPACE")

    def accepted(self, part: str, used: Mapping[str, str] | None = None) -> tuple[str, ...]:
        """Returns the versions that are safe to advise beside those in `used`, oldest first."""
        oldest, newest = self.rules.oldest, self.rules.newest
        if part == "clang":
            every = map(str, range(TESTED_CLANG, max(cuda.FIRST_CLANG.values()) + 1))
            listed = oldest.get(part) or newest.get(part) or every
            versions = [each for each in listed if int(each) >= TESTED_CLANG]
        else:
            sure = oldest.get(part, ())
            versions = [v for v in newest.get(part, ()) if v in sure or self.is_own(part, v)]
        if part == "cuda" and (releases := oldest.get("cuda_release")):
            versions = [each for each in versions if cuda.release_of(each) in releases]
        faults = [fault for fault in self.faults if fault.part == part]
        return tuple(
            version
            for version in versions
            if not any(fault.strikes({**(used or {}), part: version}) for fault in faults)
        )

    def _has(self, fault: Fault) -> bool:
        version = self._checkout.version
        if fault.releases and not (version and version in SpecifierSet(fault.releases)):
            return False
        if fault.sign and fault.sign[1] not in self._checkout.text(fault.sign[0]):
            return False
        return not (
            fault.way_round and any(re.search(fault.way_round[1], o) for o in self._options)
        )
