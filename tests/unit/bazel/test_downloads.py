import base64
import random
from pathlib import Path

import pytest

from jaxlib_builder.bazel.downloads import LOG_OPTION, failed_downloads
from jaxlib_builder.bazel.failures import failure
from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.bazel.runner import Runner
from jaxlib_builder.bazel.transcript import Transcript
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system import process

SHA, OTHER_SHA = "ab" * 32, "cd" * 32
DEP = "repository @@dep"


def sized(data):
    size = len(data)
    return bytes([size] if size < 128 else [size % 128 + 128, size // 128]) + data


def field(number, value):
    return bytes([number * 8 + 2]) + sized(value.encode() if isinstance(value, str) else value)


def event(*urls, by=DEP, sha256=SHA, integrity="", extracts=True):
    """Returns an entry of Bazel's log of repository rules."""
    download = b"".join(field(1, url) for url in urls) + field(3, sha256)
    if extracts:
        download += field(4, "tar") + field(6, integrity)
    else:
        download += field(2, "out/saved.bin") + b"\x20\x01" + field(5, integrity)
    return sized(field(2, by) + field(5 if extracts else 4, download))


def disabled(by=DEP, function="download"):
    return f"Error in {function}: IOException: Failed to download {by}: download is disabled.\n"


def unreachable(url, destination):
    return f"Error in download: IOException: Error downloading [{url}] to {destination}: refused\n"


@pytest.fixture
def explain(tmp_path):
    def explain(errors, *events):
        (tmp_path / "rules").write_bytes(b"".join(events))
        transcript = Transcript(lambda _: None, lambda _: None)
        for line in f"ERROR: no such package\n{errors}".splitlines():
            transcript.add(line)
        return failure(1, transcript, tmp_path / "log", tmp_path / "rules")

    return explain


def test_only_the_download_that_stopped_each_failed_repository_is_named(explain):
    error = explain(
        disabled() * 2 + "more\n" * 200 + disabled("repository @@late"),
        event("https://a.test/served.tar"),
        event("https://a.test/dep.tar", "https://mirror.test/copy.tar"),
        event("https://a.test/fine.tar", by="repository @@fine"),
        event("https://a.test/late.tar", by="repository @@late"),
    )
    assert error.message == "Bazel needs dep.tar, late.tar, and downloads are off."
    assert error.advice.splitlines()[:5] == [
        "Put each file in a folder under this name, and run again with "
        "--bazel_options=--distdir=DIR:",
        "  dep.tar (for repository @@dep)",
        "    https://a.test/dep.tar",
        "    https://mirror.test/copy.tar",
        f"    sha256 {SHA}",
    ]


def test_downloads_started_together_are_all_named(explain):
    events = event("https://a.test/p"), event("https://a.test/q")
    assert "needs p, q," in explain(disabled(function="wait"), *events).message


@pytest.mark.parametrize(
    ("url", "extracts", "name"),
    [
        ("https://a.test/v1/a%20b.tar?from=x/y#z", True, "a%20b.tar"),
        ("https://a.test/tarball/v1/", True, "v1"),
        ("https://a.test/?id=3", True, "temp.tar"),
        ("https://a.test", False, "saved.bin"),
    ],
)
def test_the_file_name_is_the_one_that_bazel_looks_for(explain, url, extracts, name):
    assert f"needs {name}," in explain(disabled(), event(url, extracts=extracts)).message


@pytest.mark.parametrize("extracts", [True, False])
@pytest.mark.parametrize("algorithm", ["sha256", "sha512"])
def test_an_integrity_value_is_shown_in_hex(explain, algorithm, extracts):
    integrity = f"{algorithm}-{base64.b64encode(bytes.fromhex(SHA)).decode()}"
    asked = event("https://a.test/a", sha256="", integrity=integrity, extracts=extracts)
    assert f"{algorithm} {SHA}" in explain(disabled(), asked).advice


def test_a_download_without_a_checksum_is_not_sent_to_distdir(explain):
    advice = explain(disabled(), event("https://a.test/a.tar", sha256="")).advice
    assert advice.startswith("--distdir cannot serve a download that has no sha256:\n  a.tar")
    assert "--distdir=DIR" not in advice


@pytest.mark.parametrize(
    ("url", "destination"),
    [
        ("https://a.test/v1.tar", "/base/modextwd/extension/v1.tar"),
        ("https://rewritten.test/v1.tar", "/base/external/dep/temp1/v1.tar"),
    ],
)
def test_an_unreachable_url_gets_its_own_checksum(explain, url, destination):
    error = explain(
        unreachable(url, destination),
        event("https://a.test/v1.tar"),
        event("https://a.test/v2.tar", sha256=OTHER_SHA),
        event("https://b.test/v1.tar", by="repository @@other", sha256=OTHER_SHA),
    )
    assert error.message == "Bazel could not download v1.tar."
    assert f"{url}\n    sha256 {SHA}" in error.advice


def test_passwords_and_tokens_are_hidden(explain):
    url = "https://me:hunter2@a.test/a.tar?ref=v1&private_token=hunter3&X-Amz-Signature=hunter4"
    advice = explain(disabled(), event(url)).advice
    assert "hunter" not in advice
    assert "a.test/a.tar?ref=v1&" in advice


def test_a_damaged_log_gives_what_can_be_read(tmp_path):
    whole, log, chance = event("https://a.test/a.tar"), tmp_path / "rules", random.Random(0)
    for cut in range(len(whole)):
        log.write_bytes(whole + whole[:cut])
        assert [each.file_name for each in failed_downloads(disabled(), log)] == ["a.tar"]
        log.write_bytes(whole[:cut] + chance.randbytes(1) + whole[cut + 1 :])
        assert len(failed_downloads(disabled(), log)) <= 1


def test_a_query_gets_the_distdir_and_the_users_own_log_is_read_and_kept(tmp_path, monkeypatch):
    def bazel(command, on_line, *_):
        assert "--distdir=archives" in command
        Path(command[-1].removeprefix(f"--{LOG_OPTION}=")).write_bytes(event("https://a.test/a"))
        on_line("ERROR: no such package")
        on_line(disabled().strip())
        return 7

    monkeypatch.setattr(process, "run", bazel)
    (tmp_path / ".bazelrc").write_text(f"common --{LOG_OPTION} mine.log\n")
    runner = Runner(tmp_path, tmp_path, OptionSet(build=("--distdir=archives",)), None, print)
    with pytest.raises(BuilderError, match="needs a,"):
        runner.labels_from(["bazel", "query", "//..."], {})
    assert (tmp_path / "mine.log").exists()


def test_a_registry_out_of_reach_is_not_blamed_on_a_cache(tmp_path, monkeypatch):
    def bazel(_command, on_line, *_):
        on_line("ERROR: Error accessing registry https://a.test: Connection refused")
        return 32

    monkeypatch.setattr(process, "run", bazel)
    events = []
    runner = Runner(tmp_path, tmp_path, OptionSet(), None, events.append)
    with pytest.raises(BuilderError, match="module registry"):
        runner.run_tool(["bazel", "build"], {})
    assert "cache" not in str(events)
