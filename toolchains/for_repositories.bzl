"""What the BUILD files of our own repositories, such as @hermetic_clang, load. Not for projects.

`visibility()` cannot name another repository, so Bazel has to take this file for public.
"""

load("//toolchains:components.bzl", _component = "component")
load("//toolchains:platform.bzl", _PLATFORM = "PLATFORM", _PLATFORMS = "PLATFORMS")
load("//toolchains:staging.bzl", _unconfigured = "unconfigured")
load("//toolchains/cuda:library.bzl", _cuda_library = "cuda_library")
load("//toolchains/cuda:toolchain.bzl", _clang_cuda_toolchain = "clang_cuda_toolchain", _nvcc_linker = "nvcc_linker", _nvcc_toolchain = "nvcc_toolchain")
load("//toolchains/libraries:packages.bzl", _conda_packages = "conda_packages")
load("//toolchains/libraries:unity.bzl", _unity_source = "unity_source")
load("//toolchains/project:project.bzl", _kernel_project = "kernel_project")
load("//toolchains/python:abi.bzl", _is_free_threaded = "is_free_threaded", _limited_api = "limited_api", _short_name = "short_name")
load("//toolchains/rocm:toolchain.bzl", _hip_toolchain = "hip_toolchain")

visibility("public")

PLATFORM = _PLATFORM
PLATFORMS = _PLATFORMS
clang_cuda_toolchain = _clang_cuda_toolchain
component = _component
conda_packages = _conda_packages
cuda_library = _cuda_library
hip_toolchain = _hip_toolchain
is_free_threaded = _is_free_threaded
kernel_project = _kernel_project
limited_api = _limited_api
nvcc_linker = _nvcc_linker
nvcc_toolchain = _nvcc_toolchain
short_name = _short_name
unconfigured = _unconfigured
unity_source = _unity_source
