"""Describes a folder of another project's code: what to compile, its version and its licence."""

import posixpath
import re
from collections.abc import Collection, Iterable

from jaxlib_builder.scaffold.adoption.includes import Code
from jaxlib_builder.scaffold.adoption.source import SOURCES
from jaxlib_builder.wheels.dist_info import spdx_expression

# Words by which each licence is known, in its text and in a file's opening comment.
_LICENSES = {
    "Apache-2.0": r"Apache License,? Version 2\.0",
    "BSD-3-Clause": r"Neither the name of",
    "BSL-1.0": r"Boost Software License",
    "MIT": r"Permission is hereby granted, free of charge, to any person obtaining a copy of this",
    "MPL-2.0": r"Mozilla Public License,? (v\.|Version) 2\.0",
}
_OPENING = 2000


def compiled_sources(code: Code, folder: str, users: Collection[str]) -> list[str]:
    """Returns the sources of each subfolder that implements a header which `users` reach."""
    candidates = [
        file
        for file in code.files
        if file.endswith(SOURCES)
        and code.layout.vendored_root(file) == folder
        and not (code.layout.is_auxiliary(file) or code[file].is_program)
    ]
    called = {word for file in users for word in code[file].used_words}
    chosen: list[str] = []
    while True:
        headers = code.needs_of([*users, *chosen]).headers.keys()
        folders = {
            posixpath.dirname(file)
            for file in candidates
            if file not in chosen and _implements(code, file, headers, called)
        }
        if not folders:
            return sorted(chosen)
        chosen += (file for file in candidates if posixpath.dirname(file) in folders)


def version_of(code: Code, folder: str, files: Iterable[str]) -> str | None:
    """Finds the version in CMakeLists.txt, in VERSION, or in macros named after the folder."""
    number, text_of = r"v?(\d+(?:\.\d+)+)", code.layout.text_of
    stated = re.search(
        rf"(?i)\bproject\s*\([^)]*\bVERSION\s+\"?{number}", text_of(f"{folder}/CMakeLists.txt")
    ) or re.match(number, text_of(f"{folder}/VERSION"))
    if stated:
        return stated[1]
    macro = rf"#\s*define\s+{re.escape(posixpath.basename(folder))}\w*VERSION\w*[ \t]+"
    patterns = (rf'{macro}"{number}', rf"{macro}(\d+)\s+" * 3)
    found = (re.search(each, code[f].text, re.I) for f in sorted(files) for each in patterns)
    return next((".".join(each.groups()) for each in found if each), None)


def license_of(code: Code, folder: str, files: Iterable[str]) -> str | None:
    """Returns the licences that the files name or, if they name none, those in licence files."""
    found = _named_in(code[file].text[:_OPENING] for file in files)
    found = found or _named_in(map(code.layout.text_of, code.layout.licenses_in(folder)))
    parts = (f"({each})" if " " in each and len(found) > 1 else each for each in sorted(found))
    return " AND ".join(parts) or None


def _implements(code: Code, source: str, headers: Collection[str], called: set[str]) -> bool:
    """Says whether `source` includes one of `headers`, and shares its name or defines a call."""
    included = [code[file] for file in code.needs_of([source]).headers if file in headers]
    names = {function.name for function in code[source].functions} & called
    return any(
        f"{_stem(source)}_".startswith(f"{_stem(header.path)}_")
        or (names and names & header.declared_words - {each.name for each in header.functions})
        for header in included
    )


def _stem(file: str) -> str:
    return posixpath.basename(file).partition(".")[0]


def _named_in(texts: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for text in texts:
        tags = re.findall(r"SPDX-License-Identifier:[ \t]*([\w.+() -]*[\w+)])", text)
        prose = re.sub(r"[\s/*]+", " ", text)
        found.update(
            [spdx_expression(tag) or tag for tag in tags]
            or [name for name, words in _LICENSES.items() if re.search(words, prose)]
        )
    return found
