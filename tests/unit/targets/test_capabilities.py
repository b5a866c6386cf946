import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.store.locks import locked_versions
from jaxlib_builder.targets import rocm
from jaxlib_builder.targets.cuda import (
    ARCHITECTURES,
    gpu_code_of,
    parse_capabilities,
    resolve_version,
)
from jaxlib_builder.targets.gpu_code import GpuCode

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
        ("sm80 SM_90 Compute100", "sm_80,sm_90,compute_100"),
        ("8.0;9.0", "sm_80,compute_90"),
        ("8.0+PTX;9.0a", "compute_80,sm_90a"),
        ("sm_90+ptx", "compute_90"),
        ("90-real", "sm_90"),
        ("80-real;90-virtual", "sm_80,compute_90"),
        ("75;80-real;90", "compute_75,sm_80,compute_90"),
        ("all-major", "sm_50,sm_60,sm_70,sm_80,sm_90,sm_100,compute_120"),
    ],
)
def test_spellings(text, expected):
    assert spelled(text) == expected


@pytest.mark.parametrize("text", ["8", "8.00", "90-real+PTX", "sm_80,,x", " ", "sm_080", "sm_90b"])
def test_misspellings(text):
    with pytest.raises(RefusedError):
        parse_capabilities(text)


@given(st.lists(capabilities, min_size=1), st.sampled_from([",", ";", " ", ", "]), st.randoms())
def test_order_separators_and_repeats_do_not_matter(words, separator, random):
    expected = spelled(",".join(words))
    random.shuffle(words)
    assert spelled(separator.join(words * 2)) == expected == spelled(expected)


@given(st.text("smcopute_0189.af,; \n+-PTXrl"))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(RefusedError):
        assert parse_capabilities(spelled(text)) == parse_capabilities(text)


def test_compute_means_machine_code_and_ptx():
    code = gpu_code_of(parse_capabilities("sm_80,compute_90"))
    assert code == GpuCode(sass=("sm_80", "sm_90"), ptx=("sm_90",))


def test_every_locked_toolkit_has_its_architectures():
    assert set(ARCHITECTURES) >= set(locked_versions("cuda"))


@pytest.mark.parametrize(
    ("text", "preferred", "expected"),
    [
        ("12.5", None, "12.5.1"),
        ("12.5", "12.9.1", "12.5.1"),
        ("12.8", "12.9.1", "12.8.1"),
        ("12.8", "12.8.0", "12.8.0"),
        ("12.5.0", "12.5.1", "12.5.0"),
        ("12.1", "12.10.0", "12.1.1"),
        ("13", None, "13.3.0"),
        ("14.1", None, "14.1.0"),
    ],
)
def test_a_version_is_completed(text, preferred, expected):
    known = ["12.1.1", "12.5.0", "12.5.1", "12.8.0", "12.8.1", "12.8.2", "13.0.0", "13.3.0"]
    assert resolve_version(text, preferred, known) == expected


@given(st.text("0123.x ", max_size=8))
def test_any_version_gets_three_parts_or_is_refused(text):
    with contextlib.suppress(RefusedError):
        version = resolve_version(text)
        assert version.count(".") == 2
        assert version.startswith(text)


def test_amd_targets_keep_their_order_and_features():
    targets = rocm.parse_targets("gfx942;gfx90a:xnack+ gfx11-generic, gfx942")
    assert targets == ("gfx942", "gfx90a:xnack+", "gfx11-generic")


def test_amd_targets_are_spelled_as_clang_does():
    text = "GFX942;gfx942 90A,amdgcn-amd-amdhsa--gfx90a:sramecc+:XNACK-"
    assert rocm.parse_targets(text) == ("gfx942", "gfx90a", "gfx90a:sramecc+:xnack-")


@given(st.lists(st.sampled_from(["gfx", "90a", "1100", "-generic", ":xnack+", ",", " "])))
def test_any_amd_list_is_read_or_refused(pieces):
    with contextlib.suppress(RefusedError):
        targets = rocm.parse_targets("".join(pieces))
        assert rocm.parse_targets(",".join(targets)) == targets
