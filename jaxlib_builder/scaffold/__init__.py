"""Makes a folder a kernel workspace: around a sample kernel, or around the project in it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.project.builder_url import checked_url, installed_from
from jaxlib_builder.project.listing import unignored_files
from jaxlib_builder.scaffold.adoption import adopt, is_sign_of_a_project
from jaxlib_builder.scaffold.files import LINE_FILES, text_of, with_missing_lines, write_all
from jaxlib_builder.scaffold.sample import sample_project


@dataclass(frozen=True)
class Draft:
    """All that `init` will write, and what it leaves to the user.

    `files` has the whole text of each file, and `extended` names those that exist already.
    `builder_url` is where other machines get this tool, if that is known.
    """

    folder: Path
    name: str
    builder_url: str | None
    is_adopted: bool
    files: Mapping[str, str]
    extended: tuple[str, ...]
    left_to_do: tuple[Problem, ...]


def draft_project(folder: Path, name: str | None, builder_url: str | None) -> Draft:
    """Checks the request and works out every file. Writes nothing."""
    url = installed_from() if builder_url is None else checked_url(builder_url)
    given, name = name, folder.resolve().name if name is None else name
    left_to_do: list[Problem] = []
    try:
        present = sorted(unignored_files(folder)) if folder.is_dir() else []
        if is_adopted := _has_a_project(folder, present, name, url):
            name, files = adopt(folder, present, given, url, left_to_do)
        else:
            files = _without_overwriting(folder, sample_project(name, url))
        for each in LINE_FILES:
            files[each] = with_missing_lines(each, text_of(folder, each), files[each])
        before = {each: text_of(folder, each) for each in sorted(files)}
    except OSError as error:
        message = f"Cannot read {error.filename or folder}: {error.strerror}."
        raise RefusedError(message, "Mend that, or choose another folder.") from error
    changed = {each: files[each] for each, text in before.items() if text != files[each]}
    extended = tuple(each for each in changed if before[each] is not None)
    return Draft(folder, name, url, is_adopted, changed, extended, tuple(dict.fromkeys(left_to_do)))


def write_project(draft: Draft) -> None:
    """Writes every file or none."""
    write_all(draft.folder, draft.files)


def _has_a_project(folder: Path, present: list[str], name: str, url: str | None) -> bool:
    """Says whether the folder has code besides the sample's, which a killed init may have left."""
    signs = list(filter(is_sign_of_a_project, present))
    try:
        sample = sample_project(name, url)
    except RefusedError:
        return bool(signs)
    return any(each not in sample or text_of(folder, each) != sample[each] for each in signs)


def _without_overwriting(folder: Path, sample: dict[str, str]) -> dict[str, str]:
    present = (each for each in sample if each not in LINE_FILES and os.path.lexists(folder / each))
    if taken := [each for each in present if text_of(folder, each) != sample[each]]:
        raise RefusedError(
            f"{folder} already has {', '.join(taken)}, and init overwrites nothing.",
            "Choose another folder, or move what is in the way.",
        )
    return sample
