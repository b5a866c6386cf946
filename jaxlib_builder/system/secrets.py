"""Hides credentials in text that is about to be shown or stored."""

import re

HIDDEN = "<hidden>"
_HEADER_VALUE = re.compile(r"(--\w+_header[= ][^=]*=).*", re.DOTALL)
_USER_OF_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_TOKEN_IN_URL = re.compile(
    r"([?&][\w.-]*(?:auth|credential|key|passw|secret|sig|token)[\w.-]*=)[^&#\s,'\"\]]+", re.I
)


def without_secrets(option: str) -> str:
    """Hides the value of a Bazel header option, and the user, password and tokens of a URL."""
    if "://" in option:
        option = _TOKEN_IN_URL.sub(rf"\1{HIDDEN}", option)
    return _USER_OF_URL.sub(HIDDEN, _HEADER_VALUE.sub(rf"\1{HIDDEN}", option))
