"""Compares a release's version with the git tag that started the CI job."""

import re
from collections.abc import Mapping
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.release.manifest import Identity

_START_OF_VERSION = re.compile(r"(?:^|(?<=[-_/@]))(?=v?\d)", re.IGNORECASE)


def refuse_other_tag(identity: Identity, environment: Mapping[str, str]) -> None:
    """A tag is the version, perhaps after a `v` or a name: 1.2.0, v1.2.0 or splines-v1.2.0."""
    tag, commit = _tag_of_the_job(environment)
    # A job may also release another repository, which its own tag says nothing of.
    if not tag or identity.wheel_type != "release" or commit not in (None, identity.commit):
        return
    version = Version(identity.version)
    for start in _START_OF_VERSION.finditer(tag):
        with suppress(InvalidVersion):
            if Version(tag[start.start() :]) in (version, Version(version.public)):
                return
    raise RefusedError(
        f"This job runs for the tag {tag}, and the release would have the version {version}.",
        f"Correct the version and tag that commit, or name the tag v{version}.",
    )


def _tag_of_the_job(environment: Mapping[str, str]) -> tuple[str | None, str | None]:
    """Returns the tag and its commit, as GitHub Actions or GitLab CI give them."""
    if environment.get("GITHUB_REF_TYPE") == "tag":
        return environment.get("GITHUB_REF_NAME"), environment.get("GITHUB_SHA")
    return environment.get("CI_COMMIT_TAG"), environment.get("CI_COMMIT_SHA")
