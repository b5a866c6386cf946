load("@jaxlib_builder//toolchains:for_repositories.bzl", "cuda_library")
load(":constants.bzl", "PACKAGE_VERSIONS", "VERSION")

cuda_library(
    name = "library",
    cuda_version = VERSION,
    package_versions = PACKAGE_VERSIONS,
)
