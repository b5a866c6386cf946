load(":constants.bzl", "VERSION")

filegroup(
    name = "files",
    srcs = ["bin/clang-" + VERSION.partition(".")[0]] + glob([
        "lib/*.so.*",
        "lib/clang/*/include/**",
    ]),
    visibility = ["@hermetic_cuda//:__pkg__"],
)
