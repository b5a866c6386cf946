load("@jaxlib_builder//toolchains:for_repositories.bzl", "component", "unity_source")
load(":constants.bzl", "VERSION")

ROOT = "source/third_party/abseil-cpp"

ABSL = ROOT + "/absl/"

# Tests and their helpers, programs, other systems' code, and what needs Abseil's flags.
LEFT_OUT = [ABSL + "**/" + name + ".cc" for name in [
    "*_benchmark",
    "*_fuzz*",
    "*_test",
    "*_test_*",
    "*_testing",
    "*_win",
    "*matchers",
    "*mock*",
    "flags",
    "print_hash_of",
    "test_*",
]]

# Each defines a private name that another source of its folder also defines.
CLASHING = [ABSL + name for name in [
    "base/internal/poison.cc",
    "debugging/internal/utf8_for_code_point.cc",
    "log/internal/vlog_config.cc",
    "strings/internal/charconv_parse.cc",
    "time/format.cc",
    "time/internal/cctz/src/time_zone_posix.cc",
]]

# The folders that are compiled together. `flags` and `random` are not compiled.
FOLDERS = {
    "base": "base container crc hash numeric profiling types",
    "debugging": "debugging",
    "log": "log status",
    "strings": "strings",
    "synchronization": "synchronization",
    "time": "time",
}

UNITS = {"clashing": CLASHING} | {
    name: glob(
        [ABSL + folder + "/**/*.cc" for folder in folders.split(" ")],
        allow_empty = False,
        exclude = LEFT_OUT + CLASHING,
    )
    for name, folders in FOLDERS.items()
}

[
    unity_source(
        name = name,
        srcs = sources,
    )
    for name, sources in UNITS.items()
]

cc_library(
    name = "abseil",
    srcs = list(UNITS),
    hdrs = glob([ABSL + "**/*." + suffix for suffix in ("def", "h", "inc")]),
    aspect_hints = [":abseil_component"],
    copts = [
        "-O1",
        "-w",
    ],
    includes = [ROOT],
    linkstatic = True,
    textual_hdrs = [source for sources in UNITS.values() for source in sources],
    visibility = ["@jaxlib_builder//toolchains:rules"],
)

component(
    name = "abseil_component",
    license = "Apache-2.0",
    # The sdist has no licence file for Abseil. This project's is the same.
    license_files = ["@jaxlib_builder//:LICENSE"],
    package_url = "github/abseil/abseil-cpp",
    version = VERSION,
)
