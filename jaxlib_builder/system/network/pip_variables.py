"""Gives pip those of the user's settings that suit a job, and hides the others from it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from jaxlib_builder.system.network.certificates import trusted_bundle
from jaxlib_builder.system.network.pip_config import settings_for

_REACHING_AN_INDEX = {
    *("index-url", "extra-index-url", "no-index", "find-links", "keyring-provider"),
    *("cert", "client-cert", "trusted-host", "proxy", "no-proxy-env", "use-deprecated"),
    *("retries", "resume-retries", "timeout"),
}
_DIVERTING_AN_INSTALL = {
    *("user", "target", "prefix", "root", "python", "require-virtualenv", "require-venv"),
    *("dry-run", "no-deps", "no-dependencies", "only-deps", "require-hashes", "requirement"),
    *("editable", "isolated", "quiet"),
}


def reaches_an_index(setting: str) -> bool:
    """Says whether a setting is about where packages come from, and not about which ones."""
    return setting in _REACHING_AN_INDEX


def suits_this_tool(setting: str) -> bool:
    """Says whether a setting should apply to the tool's own dependencies, as safeguards do."""
    return reaches_an_index(setting) or setting in ("only-binary", "uploaded-prior-to")


def suits_a_new_environment(setting: str) -> bool:
    """Says whether a setting lets pip install what it is asked to, where it is asked to."""
    return setting not in _DIVERTING_AN_INSTALL


@contextmanager
def pip_variables(command: str, keeps: Callable[[str], bool]) -> Iterator[dict[str, str | None]]:
    """Yields the variables that leave one pip command only the kept settings. None unsets one.

    Those of pip's files become variables too, since nothing can unset a setting in a file.
    """
    variables: dict[str, str | None] = {}
    with suppress(ValueError):  # pip itself names the fault in a malformed file.
        settings = settings_for(command, os.environ)
        variables = {name: None for name in os.environ if name.startswith("PIP_")}
        for name in filter(keeps, settings):
            variables[f"PIP_{name.upper().replace('-', '_')}"] = settings[name]
        variables["PIP_CONFIG_FILE"] = os.devnull
    with trusted_bundle(os.environ) as bundle:
        if bundle:
            variables |= dict.fromkeys(("PIP_CERT", "REQUESTS_CA_BUNDLE"), bundle)
        yield variables
