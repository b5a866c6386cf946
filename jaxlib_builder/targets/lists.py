"""Lists of targets as people type them."""

import re


def split_list(text: str) -> tuple[str, ...]:
    """Returns the words between commas, semicolons and spaces, each once."""
    return tuple(dict.fromkeys(re.findall(r"[^,;\s]+", text)))
