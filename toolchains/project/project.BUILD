load("@jaxlib_builder//toolchains:for_repositories.bzl", "kernel_project")
load(":constants.bzl", "LISTING")

kernel_project(
    name = "project",
    listing = LISTING,
)
