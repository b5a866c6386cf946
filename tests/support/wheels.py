"""Wheels written by zipfile, so that the reader is not judged by the project's own writer."""

import warnings
import zipfile

from jaxlib_builder.verify import Expectations, verify_wheels
from jaxlib_builder.wheels.record import Entry, format_record

TAG = "cp312-cp312-manylinux_2_27_x86_64"


def wheel_members(stem, files=None, *, tag=TAG, metadata="", dist_info=None):
    name, version = stem.split("-")
    described = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        **(dist_info or {}),
    }
    members = {f"{stem}.dist-info/{file}": text.encode() for file, text in described.items()}
    return with_true_record({**(files or {}), **members, f"{stem}.dist-info/RECORD": b""})


def with_true_record(members):
    (record,) = [name for name in members if name.endswith(".dist-info/RECORD")]
    entries = {name: Entry.of(content) for name, content in members.items()}
    return members | {record: format_record(entries | {record: Entry()})}


def write_members(path, pairs, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in pairs:
            archive.writestr(name, content)
    return path


def make_wheel(folder, stem="pkg-1.0", files=None, *, tag=TAG, **described):
    members = wheel_members(stem, files, tag=tag, **described)
    return write_members(folder / f"{stem}-{tag}.whl", members.items())


def findings(*paths, **expected):
    return verify_wheels(dict.fromkeys(paths, Expectations(**expected))).findings


def checks(*paths, **expected):
    """The id of each finding. A warning's ends in a question mark."""
    found = findings(*paths, **expected)
    return [finding.check + "?" * (finding.severity == "warning") for finding in found]
