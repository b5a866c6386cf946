import re
import runpy
import tomllib

import jsonschema
import pytest

from jaxlib_builder.settings.schema import json_schema
from jaxlib_builder.settings.sources import Sources
from support import CHECKOUT


def test_the_generated_pages_are_current():
    pages = runpy.run_path(CHECKOUT / "ci" / "update_docs.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert not stale, "Run `.testenv/bin/python ci/update_docs.py`."


@pytest.mark.parametrize("page", ["settings.md", "releases.md"])
def test_the_examples_fit_the_schema_and_the_reader(page, tmp_path):
    (example,) = re.findall(
        r"```toml\n(.*?)```", (CHECKOUT / "docs/reference" / page).read_text(), re.S
    )
    jsonschema.validate(tomllib.loads(example), json_schema())
    (tmp_path / "jaxlib-builder.toml").write_text(example)
    assert "cuda13" in Sources.read(tmp_path, {}, {}).release_accelerators()


@pytest.mark.parametrize(
    "text",
    ["python-version = 3.10", "whels = []", "profiles.ci.jobs = 0", "release.cuda13.ofline = true"],
)
def test_the_schema_marks_mistakes(text):
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(tomllib.loads(text))
