workspace(name = "jaxlib_builder")

load("//toolchains:defs.bzl", "kernel_toolchains")

kernel_toolchains()
