import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.accelerators.cuda import ARCHITECTURES, gpu_code_of, parse_capabilities
from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.provision.locks import locked_versions

capabilities = st.builds(
    "{}_{}".format, st.sampled_from(["sm", "compute"]), st.sampled_from(ARCHITECTURES["12.9"])
)


def spelled(text):
    return ",".join(map(str, parse_capabilities(text)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sm_80", "sm_80"),
        ("compute_120,sm_90a;sm_90 sm_100", "sm_90,sm_90a,sm_100,compute_120"),
        ("sm_90,compute_90", "compute_90"),
        ("12.0,8.6", "sm_86,compute_120"),
        ("80", "compute_80"),
        ("8.0,sm_90", "sm_80,sm_90"),
    ],
)
def test_spellings(text, expected):
    assert spelled(text) == expected


@pytest.mark.parametrize("text", ["8", "8.00", "sm80", "sm_80,,x", " ", "sm_080", "sm_90b"])
def test_misspellings(text):
    with pytest.raises(RefusedError):
        parse_capabilities(text)


@given(st.lists(capabilities, min_size=1), st.sampled_from([",", ";", " ", ", "]), st.randoms())
def test_order_separators_and_repeats_do_not_matter(words, separator, random):
    expected = spelled(",".join(words))
    random.shuffle(words)
    assert spelled(separator.join(words * 2)) == expected == spelled(expected)


@given(st.text("smcopute_0189.af,; \n"))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(RefusedError):
        assert parse_capabilities(spelled(text)) == parse_capabilities(text)


def test_compute_means_machine_code_and_ptx():
    code = gpu_code_of(parse_capabilities("sm_80,compute_90"))
    assert code == GpuCode(sass=("sm_80", "sm_90"), ptx=("sm_90",))


def test_every_locked_toolkit_has_its_architectures():
    assert set(ARCHITECTURES) >= set(locked_versions("cuda"))
