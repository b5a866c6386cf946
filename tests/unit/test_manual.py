"""Checks that the manual's links lead somewhere, and that the README lists every page."""

import re

import pytest

from support import CHECKOUT

README = CHECKOUT / "README.md"
MANUAL = sorted((CHECKOUT / "docs").rglob("*.md"))
PAGES = [README, CHECKOUT / "CHANGELOG.md", *MANUAL]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    """Returns the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """Yields the file and the anchor of each relative link."""
    prose = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_relative_link_resolves(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links_of(README)}
    assert not {page.resolve() for page in MANUAL} - linked
