"""Sets of wheels, what `verify` says of each, and what glibc's loader says of the same files."""

from typing import NamedTuple

from support.binaries import elf, segment
from support.wheels import make_wheel

ABSEIL = "_ZN4absl12lts_2023080213base_internal12SpinLockWaitEv"
CXX_TYPE = "_ZTVN10__cxxabiv117__class_type_infoE"
ZLIB = "librocm_sysdeps_z.so.1"
CORE = {"core": {f"core/lib/sysdeps/{ZLIB}": elf(soname=ZLIB), "core/lib/libother.so": elf()}}
LIBA = {"soname": "liba.so"}


class Case(NamedTuple):
    """`refusal` is part of the loader's error for pkg/x.so. It is empty if the file loads."""

    module: bytes
    checks: list[str]
    refusal: str = ""
    files: dict[str, bytes] = {}  # noqa: RUF012
    other_wheels: dict[str, dict[str, bytes]] = {}  # noqa: RUF012
    opened_first: tuple[str, ...] = ()

    def wheels(self, folder):
        own = {
            f"pkg/{name}": content for name, content in {"x.so": self.module, **self.files}.items()
        }
        each = {"pkg": own, **self.other_wheels}
        return [make_wheel(folder, f"{name}-1", files) for name, files in each.items()]


def with_byte(offset, value):
    content = bytearray(elf())
    content[offset] = value
    return bytes(content)


def user_of_liba(*imports, version=None):
    versions = {"liba.so": [version]} if version else None
    return elf("liba.so", runpath="$ORIGIN", imports=imports, versions=versions)


UNLOADABLE, UNDEFINED = ["loadable"], ["undefined-symbol"]
CASES = {
    "a segment moved by 8 bytes": Case(
        elf(segments=[segment(1, address=0x10008, size=8)]), UNLOADABLE, "aligned"
    ),
    "a segment moved by a page": Case(elf(segments=[segment(1, address=0x1000, size=8)]), []),
    "a wrong ELF version": Case(with_byte(6, 2), UNLOADABLE, "version"),
    "another system": Case(with_byte(7, 9), UNLOADABLE, "OS ABI"),
    "a wrong ABI version": Case(with_byte(8, 1), UNLOADABLE, "ABI version"),
    "padding that is not zero": Case(with_byte(12, 1), UNLOADABLE, "padding"),
    "a program": Case(with_byte(16, 2), UNLOADABLE, "executable"),
    "a movable program": Case(elf(tags={0x6FFFFFFB: 0x8000000}), UNLOADABLE, "executable"),
    "nodlopen": Case(elf(tags={0x6FFFFFFB: 0x40}), UNLOADABLE, "cannot be dlopen"),
    "an abseil symbol": Case(elf("libc.so.6", imports=[ABSEIL]), UNDEFINED, ABSEIL),
    "an abseil symbol beside a vendor's library": Case(
        elf("libcudart.so.12", runpath="$ORIGIN", imports=[ABSEIL, "cudaFree"]),
        UNDEFINED,
        ABSEIL,
        {"libcudart.so.12": elf(exports=["cudaFree"])},
    ),
    "a symbol that nothing uses": Case(elf(unused=["absent"]), []),
    "the C library and Python": Case(elf(imports=["malloc", "cos", "PyList_New"]), []),
    "a name like Python's": Case(elf(imports=["PyArray_API"]), UNDEFINED, "PyArray_API"),
    "C++ without its runtime": Case(elf(imports=[CXX_TYPE]), UNDEFINED, CXX_TYPE),
    "C++ with its runtime": Case(elf("libstdc++.so.6", imports=[CXX_TYPE, "_Unwind_Resume"]), []),
    "a symbol that glibc never had": Case(
        elf(imports=["mallox@GLIBC_2.2.5"], versions={"libc.so.6": ["GLIBC_2.2.5"]}),
        UNDEFINED,
        "mallox",
    ),
    "a library that is a linker script": Case(
        user_of_liba(), ["needed-library"], "too short", {"liba.so": b"INPUT(liba.so.1)"}
    ),
    "a fast-math function that glibc 2.31 hid": Case(
        elf("libm.so.6", imports=["__pow_finite"]), UNDEFINED, "__pow_finite"
    ),
    "that function with its version": Case(
        elf(imports=["__pow_finite@GLIBC_2.15"], versions={"libm.so.6": ["GLIBC_2.15"]}), []
    ),
    "a version that glibc never had": Case(
        elf(versions={"libc.so.6": ["OURS_1"]}), UNDEFINED, "OURS_1"
    ),
    "a library with the symbol": Case(
        user_of_liba("f"), [], files={"liba.so": elf(exports=["f@A_1"], **LIBA)}
    ),
    "a library without the symbol": Case(
        user_of_liba("f"), UNDEFINED, "symbol: f", {"liba.so": elf(exports=["g"], **LIBA)}
    ),
    "a library that relies on its user": Case(
        elf("liba.so", runpath="$ORIGIN", exports=["f"]), [], files={"liba.so": elf(imports=["f"])}
    ),
    "a library that is not linked": Case(
        elf(imports=["f"]), ["undefined-symbol?"], "symbol: f", {"liba.so": elf(exports=["f"])}
    ),
    "a library with the version": Case(
        user_of_liba("f@A_2", version="A_2"), [], files={"liba.so": elf(exports=["f@A_2"], **LIBA)}
    ),
    "a library without the version": Case(
        user_of_liba("f@A_2", version="A_2"),
        UNDEFINED,
        "A_2' not found",
        {"liba.so": elf(exports=["f@A_1"], **LIBA)},
    ),
    "a symbol of another version": Case(
        user_of_liba("f@A_2", version="A_2"),
        UNDEFINED,
        "symbol: f",
        {"liba.so": elf(exports=["f@A_1", "g@A_2"], **LIBA)},
    ),
    "a vendor's library off the RUNPATH": Case(
        elf(ZLIB, runpath="$ORIGIN/../core/lib:/nowhere"), ["needed-library"], ZLIB, {}, CORE
    ),
    "a vendor's library on the RUNPATH": Case(
        elf(ZLIB, runpath="$ORIGIN/../core/lib/sysdeps"), [], other_wheels=CORE
    ),
    "a vendor's library under a private name": Case(
        elf("libcudart-0123abcd.so.12"), ["needed-library"], "libcudart-0123abcd"
    ),
    "two libraries of one name": Case(
        user_of_liba("f"),
        ["library-clash"],
        "symbol: f",
        {"liba.so": elf(exports=["f"], **LIBA)},
        {"other": {"other/liba.so": elf(exports=["g"], **LIBA)}},
        opened_first=("other/liba.so",),
    ),
    "two copies of one library": Case(
        user_of_liba("f"),
        [],
        files={"liba.so": elf(exports=["f"], **LIBA)},
        other_wheels={"other": {"other/liba.so": elf(exports=["f"], **LIBA)}},
        opened_first=("other/liba.so",),
    ),
}
