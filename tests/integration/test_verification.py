"""Each defect, made in a real wheel, is caught by its own check."""

import pytest

from jaxlib_builder.binaries.fatbin import GpuCode
from jaxlib_builder.verify import Expectations, VerificationError, verify_wheel
from jaxlib_builder.wheels.record import Entry, format_record
from support import members_of, write_zip

INIT = "jaxlib_kernels_cuda12/__init__.py"


@pytest.fixture
def wheel(wheels):
    return wheels["jax-cuda-plugin"]


def findings(path, **expected):
    with pytest.raises(VerificationError) as raised:
        verify_wheel(path, Expectations(**expected))
    return [(finding.check, finding.message) for finding in raised.value.findings]


def with_module(wheel, folder, change):
    """A copy whose extension module is changed, and whose RECORD is true."""
    members = members_of(wheel)
    (module,) = [name for name in members if name.endswith(".so")]
    (record,) = [name for name in members if name.endswith("/RECORD")]
    members[module] = change(members[module])
    members[record] = format_record({name: Entry.of(data) for name, data in members.items()})
    return write_zip(folder / wheel.name, members)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda members: members.update({INIT: b"changed"}),
            "differs from its hash or size in RECORD",
        ),
        (lambda members: members.update({"extra.py": b""}), "is in the wheel but not in RECORD"),
        (lambda members: members.pop(INIT), "is in RECORD but not in the wheel"),
        (lambda members: members.popitem(), "is missing"),
    ],
)
def test_record(wheel, tmp_path, change, message):
    members = members_of(wheel)
    change(members)
    assert findings(write_zip(tmp_path / wheel.name, members)) == [("record", message)]


@pytest.mark.parametrize("platform", ["manylinux_2_5_x86_64", "manylinux_2_17_aarch64", "any"])
def test_an_untrue_tag(wheel, tmp_path, platform):
    stem, _, true_tag = wheel.stem.rpartition("-")
    renamed = write_zip(tmp_path / f"{stem}-{platform}.whl", members_of(wheel))
    message = f"does not satisfy {platform}; its true tag is {true_tag}"
    assert findings(renamed) == [("platform-tag", message)]


def test_a_library_outside_the_policy(wheel, tmp_path):
    changed = with_module(wheel, tmp_path, lambda so: so.replace(b"librt.so.1", b"libxy.so.1"))
    ((check, message),) = findings(changed)
    assert (check, message[:17]) == ("platform-tag", "needs libxy.so.1,")


def test_missing_gpu_code(wheels, wheel):
    asked = GpuCode(sass=("sm_80", "sm_89"), ptx=("sm_80",))
    ((check, message),) = findings(wheel, gpu_code=asked)
    assert (check, message.partition(";")[0]) == ("gpu-code", "lacks sm_89, sm_80 PTX")
    ((check, message),) = findings(wheels["jaxlib"], gpu_code=asked)
    assert (check, message.partition(",")[0]) == ("gpu-code", "holds no GPU code")


def test_a_truncated_archive_or_binary(wheel, tmp_path):
    (tmp_path / wheel.name).write_bytes(wheel.read_bytes()[:-100])
    assert findings(tmp_path / wheel.name)[0][0] == "archive"
    assert findings(with_module(wheel, tmp_path, lambda so: so[:5000]))[0][0] == "archive"
