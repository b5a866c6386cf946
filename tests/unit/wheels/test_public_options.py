"""What a wheel's build record and a release's manifest may say of the options."""

import random

import pytest

from jaxlib_builder.wheels.public_options import public_bazel_options, public_compiler_flags


def test_understood_flags_and_options_stay_whole():
    flags = ["-O3", "-mavx", "-msse4.2", "-march=native", "-std=c++20", "-ffast-math", "-Wall"]
    assert public_compiler_flags(flags) == flags
    options = [
        "--config=cuda",
        "--copt=-march=haswell",
        "--repo_env=HERMETIC_PYTHON_VERSION=3.13-ft",
        "--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES=sm_80,compute_90",
        "--@jaxlib_builder//toolchains/mkl:enabled",
        "--verbose_failures=true",
    ]
    assert public_bazel_options(options) == options


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("-DAPI_TOKEN=x", "-DAPI_TOKEN"),
        ("-D API_TOKEN=x -O2", "-DAPI_TOKEN -O2"),
        ("-I /home/me -Ivendor -isystem/opt -lprivate @flags.txt", "-I -I -isystem -l"),
        ("-Wl,-rpath,/home/me -Wp,-DKEY=x", "-Wl -Wp"),
        ("-Xcompiler -DKEY=x -Xlinker /home/me", "-Xcompiler -DKEY -Xlinker"),
        ("-ffile-prefix-map=/home/me=. --sysroot=/home/me", "-ffile-prefix-map --sysroot"),
    ],
)
def test_other_flags_keep_only_their_names(given, public):
    assert public_compiler_flags(given.split()) == public.split()


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("--copt=-DAPI_TOKEN=x", "--copt=-DAPI_TOKEN"),
        ("--copt=-D --copt=KEY=x --linkopt=/home/me/a.o", "--copt=-DKEY"),
        ("--action_env=MY_PASSWORD=x", "--action_env=MY_PASSWORD"),
        ("--define=license_key=x", "--define=license_key"),
        ("--disk_cache=/home/me --remote_header=a=b", "--disk_cache --remote_header"),
        ("--override_repository=xla=/home/me", "--override_repository=xla"),
        ("--repo_env=HERMETIC_CUDA_VERSION=/home/me", "--repo_env=HERMETIC_CUDA_VERSION"),
        ("--per_file_copt=a.cc@-DKEY=x --//my:key=x", "--per_file_copt --//my:key"),
    ],
)
def test_other_options_keep_only_their_names(given, public):
    assert public_bazel_options(given.split()) == public.split()


def test_no_value_or_path_survives_any_arrangement():
    chance = random.Random(3)
    starts = ["", "-DA=", "-I", "-L", "-B", "-include", "-Wl,", "-fplugin=", "--x=", "@", "A="]
    carriers = ["--copt=", "--linkopt=", "--define=A=", "--action_env=A=", "--unknown="]
    for _ in range(500):
        flags = [
            chance.choice(starts)
            + chance.choice(["hunter2", "/hunter2/x", "a hunter2", "=hunter2"])
            for _ in range(4)
        ]
        flags.insert(chance.randrange(4), chance.choice(["-I", "-Xclang", "-mllvm", "-O2"]))
        options = [chance.choice(carriers) + flag for flag in flags]
        assert "hunter2" not in str(public_compiler_flags(flags) + public_bazel_options(options))
