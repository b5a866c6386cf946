load("@jaxlib_builder//toolchains:for_repositories.bzl", "conda_packages")
load(":constants.bzl", "LISTING")

conda_packages(LISTING)
