"""The public rules of a kernel workspace. Every other file under toolchains/ is internal."""

load("//toolchains/gpu:gpu_library.bzl", _gpu_library = "gpu_library")
load("//toolchains/python:extension.bzl", _kernel_extension = "kernel_extension")
load("//toolchains/vendor:lazy_library.bzl", _lazy_library = "lazy_library")
load("//toolchains/wheel:wheel.bzl", _kernel_wheel = "kernel_wheel")
load("//toolchains/wheel:wheels.bzl", _kernel_wheels = "kernel_wheels")
load(":repositories.bzl", _kernel_toolchains = "kernel_toolchains")

# For BUILD files.
gpu_library = _gpu_library
kernel_extension = _kernel_extension
kernel_wheel = _kernel_wheel
lazy_library = _lazy_library
kernel_wheels = _kernel_wheels

# For the WORKSPACE file.
kernel_toolchains = _kernel_toolchains
