"""Reading the user's certificate and pip settings, and a server's Retry-After."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlib_builder.store.transfer import seconds_to_wait
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.network.pip_config import settings_for
from support.projects import write_files

NOON = "Tue, 01 Sep 2026 12:00:00 GMT"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".config/pip/pip.conf", "[global]\ncert = /a b/ca.pem\n"),
        (".pip/pip.conf", "[install]\ncert: /a b/ca.pem\n"),
        ("env/pip.conf", "[global]\ncert = /a b/ca.pem\n"),
        (".condarc", "channels:\n  - x\nssl_verify: /a b/ca.pem  # Ours.\n"),
        (".conda/condarc.d/ours.yml", 'ssl_verify: "/a b/ca.pem"\r\n'),
        ("env/.condarc", "verify_ssl: '/a b/ca.pem'\n"),
    ],
)
def test_a_bundle_is_found_in_the_files_of_pip_and_conda(tmp_path, name, text):
    write_files(tmp_path, {name: text})
    found = certificates.configured({"HOME": str(tmp_path), "CONDA_PREFIX": f"{tmp_path}/env"})
    assert (str(tmp_path / name), Path("/a b/ca.pem")) in found


def test_switches_keys_and_damaged_certificates_add_nothing(tmp_path):
    block = "-----BEGIN {0}-----\nAAAA\n-----END {0}-----\n"
    (bundle := tmp_path / "ca.pem").write_text("".join(map(block.format, ("CERTIFICATE", "KEY"))))
    plain = {"HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    odd = {**plain, "PIP_CERT": str(bundle), "CONDA_SSL_VERIFY": "False"}
    assert certificates.trusted(odd) == certificates.trusted(plain)
    advice = certificates.advice_on_refusal("", odd)
    assert f"PIP_CERT names {bundle}" in advice
    assert "CONDA_SSL_VERIFY names" not in advice


def test_a_variable_beats_a_commands_section_which_beats_the_global_one(tmp_path):
    weak = "[download]\nindex_url = section\nretries = 1\n[install]\nproxy = other\n"
    strong = "[global]\nindex-url = global\ndefault-timeout = 9\n"
    write_files(tmp_path, {".pip/pip.conf": weak, ".config/pip/pip.conf": strong})
    environment = {"HOME": str(tmp_path), "PIP_RETRIES": "2", "PIP_TIMEOUT": ""}
    found = settings_for("download", environment)
    assert (found["index-url"], found["retries"], found["timeout"]) == ("section", "2", "9")
    assert found.get("proxy") != "other"


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (" 120", 120),
        ("Tue, 01 Sep 2026 12:00:30 GMT", 30),
        ("Tue Sep  1 12:01:00 2026", 60),
        ("Tue, 01 Sep 2026 11:00:00 GMT", 0),
        *((nonsense, None) for nonsense in ("", "-1", "soon", "nan")),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(header, seconds):
    assert seconds_to_wait(header, NOON) == seconds


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.none() | st.text())
def test_no_header_breaks_the_reader(header, date):
    assert (seconds_to_wait(header, date) or 0) >= 0
