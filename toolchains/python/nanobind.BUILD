load("@jaxlib_builder//toolchains:for_repositories.bzl", "component")
load(":constants.bzl", "VERSION")

ROOT = "site-packages/nanobind"

cc_library(
    name = "nanobind",
    srcs = [ROOT + "/src/nb_combined.cpp"],
    hdrs = glob([
        ROOT + "/ext/**/*.h",
        ROOT + "/include/**",
    ]),
    aspect_hints = [":nanobind_component"],
    copts = [
        "-Os",
        "-fno-strict-aliasing",
    ],
    defines = [
        "NB_COMPACT_ASSERTIONS",
        # Shares no state with jaxlib's nanobind, which runs on another C++ runtime.
        "NB_DOMAIN=jaxlib_builder",
    ],
    includes = [
        ROOT + "/ext/robin_map/include",
        ROOT + "/include",
    ],
    linkstatic = True,
    textual_hdrs = glob([ROOT + "/src/*"]),
    visibility = ["@jaxlib_builder//toolchains:rules"],
    deps = ["@hermetic_python//:headers"],
)

component(
    name = "nanobind_component",
    license_files = ["LICENSE.robin_map"] + glob(["site-packages/nanobind-*/licenses/LICENSE"]),
    version = VERSION,
)
