"""The options for remote services, and the credentials among them."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jaxlib_builder.bazel.cache.credentials import Credentials
from jaxlib_builder.bazel.options import OptionSet

SECRET = "s3cr3t-t0ken"
BAZELS_JSON_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&='"}


def test_a_read_only_cache(plan):
    options = plan("--remote_cache=grpcs://cache.test", "--remote_cache_read_only")["options"]
    assert {"--remote_cache=grpcs://cache.test", "--remote_upload_local_results=false"} < {*options}
    assert len(set(options)) == len(options)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([f"--remote_cache=ftp://me:{SECRET}@a.test"], "not a URL"),
        (["--remote_cache=http://a.test:port"], "not a URL"),
        (["--remote_executor=https://a.test"], "not a URL"),
        ([f"--remote_cache=grpc://me:{SECRET}@a.test"], "gRPC takes none"),
        (["--remote_cache=http://a.test", "--remote_executor=a.test:1"], "HTTP cache together"),
        ([f"--remote_header=authorization: {SECRET}"], "NAME=VALUE"),
        ([f"--bazel_options=--remote_header=a={SECRET}\n"], "line break"),
        (["--remote_executor=a.test:1", "--bazel_options=--copt=-march=native"], "each worker"),
    ],
)
def test_refusals_repeat_no_secret(run, flags, message):
    done = run("--dry_run", *flags)
    assert done.status == 2
    assert message in done.err
    assert SECRET not in done.err


@pytest.mark.parametrize("form", ["--json", "--verbose"])
@pytest.mark.parametrize(
    "flag",
    [
        f"--remote_header=authorization=Bearer {SECRET}",
        f"--remote_cache=https://me:{SECRET}@a.test",
        f"--bazel_options=--remote_exec_header=key={SECRET}",
        f"--bazel_options=--remote_cache=https://me:{SECRET}@a.test",
    ],
)
def test_a_dry_run_shows_no_secret(run, flag, form):
    done = run("--dry_run", form, flag)
    assert "<hidden>" in done.out
    assert SECRET not in done.out + done.err


def test_a_secret_from_another_rc_file_is_hidden_too(tmp_path):
    line = f"  'build' options: --remote_header=a=Bearer {SECRET} --jobs=2"
    shown = Credentials(OptionSet(), tmp_path).redact(line)
    assert shown == "  'build' options: --remote_header=a=<hidden> --jobs=2"


def test_any_header_is_erased_from_bazels_logs(tmp_path):
    @given(st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12))
    @example("<=")
    def check(tail):
        option = f"--remote_header=a={SECRET}{tail}"
        credentials = Credentials(OptionSet(build=(option,)), tmp_path)
        log, events = tmp_path / "base" / "java.log.1", tmp_path / "events"
        with credentials.protect_logs(["--output_base=base"], events):
            log.write_text(f"args [{option}, --jobs=2]\n")
            events.write_text(json.dumps({"option": option}).translate(BAZELS_JSON_ESCAPES))
        assert SECRET not in log.read_text() + credentials.redact(option)
        assert SECRET not in json.loads(events.read_text())["option"]
        assert not any(path.stat().st_mode & 0o077 for path in (log, log.parent, events))

    check()
