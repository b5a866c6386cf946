"""What `doctor` reports, on a machine whose programs are stand-ins."""

import re

import pytest

from support import CHECKOUT, snapshot
from support.jax_shaped import XLA_COMMIT
from support.preflight import for_gpus, write

CUDA = "--wheels=jax-cuda-plugin"


def test_doctor_shows_sources_toolchains_and_both_xla_revisions(
    jax, programs, tmp_path, monkeypatch
):
    for name in ("WORKSPACE", ".git/HEAD"):
        write(tmp_path / "xla" / name)
    write(programs / "git", "f" * 40)
    monkeypatch.setenv("JAXLIB_BUILDER_JOBS", "3")
    done = jax(f"--local_xla_path={tmp_path / 'xla'}", command=["doctor"])
    report = done.json
    assert (done.status, report["ok"]) == (0, True)
    assert (report["xla"]["pinned"], report["xla"]["revision"]) == (XLA_COMMIT, "f" * 40)
    assert report["settings"]["jobs"] == {"value": 3, "source": "JAXLIB_BUILDER_JOBS"}
    assert [(each["name"], each["state"]) for each in report["toolchains"]] == [
        ("bazel", "missing")
    ]
    unwell = {each["check"]: each["status"] for each in report["checks"] if each["problems"]}
    assert unwell == {"local_xla_is_the_pinned_one": "warning"}


@pytest.mark.parametrize(
    ("arguments", "texts"),
    [
        ([CUDA, for_gpus("3.5"), "--skip_checks"], ["for compute_35", "cuda 12.9", "(flag)"]),
        (["--bazel_options=[bold]"], ["'[bold]'", "clang 19.1.7", "of the default settings"]),
        (["--workspace=/"], ["not inside a workspace", "cache dir"]),
    ],
)
def test_doctor_still_reports_when_a_build_would_be_refused(run, tmp_path, arguments, texts):
    before = snapshot(tmp_path)
    done = run("doctor", *arguments, "--remote_cache=https://me:secret@127.0.0.1")
    assert done.status == 2
    assert all(text in done.out for text in texts), done.out
    assert "secret" not in done.out
    assert texts[0] in run("doctor", *arguments, "--json").json["error"]
    assert snapshot(tmp_path) == before


def test_doctor_names_the_checks_as_the_manual_does(jax, run):
    page = (CHECKOUT / "docs" / "reference" / "preflight.md").read_text()
    table = page.partition("## Checks")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)`( \(JAX\))? \|", table, re.MULTILINE)
    in_jax, in_kernels = (
        {each["check"] for each in done.json["checks"]}
        for done in (jax("--json", command=("doctor",)), run("doctor", "--json"))
    )
    assert in_jax == {name for name, _ in rows}
    assert in_kernels == {name for name, only_jax in rows if not only_jax}
