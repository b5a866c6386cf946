"""Reduces build options to what may be published: any value could be a secret or a local path.

Options that are listed here stay whole. Of any other, only the name stays.
"""

import re
from collections.abc import Iterable
from itertools import groupby

_WORD = r"[\w.,+-]+"
_WHOLE_FLAG = re.compile(
    r"-O(\d?|[sgz]|fast)|-g(\d?|gdb\d?|dwarf-\d|line-tables-only)|-pthread|-w"
    r"|-(std|march|mcpu|mtune|mfpmath|mprefer-vector-width|ffp-contract|ffp-model|flto"
    rf"|f(no-)?sanitize|fvisibility)={_WORD}",
    re.ASCII,
)
# The first that fits is the name. An unknown flag's value may follow its letter, as in -Ifolder.
_FLAG_NAME = re.compile(
    r"-[DU]\w+|--[\w-]+|-[fmW][\w+-]+(\.\d)?(?=$|[=,])|-X(clang|compiler|linker|preprocessor)"
    r"|-i(dirafter|macros|nclude|quote|system)|-[a-zA-Z]",
    re.ASCII,
)

_COMPILER_OPTION = re.compile(r"--(host_)?(copt|conlyopt|cxxopt|linkopt)")
_NAMING_OPTION = re.compile(
    r"--((host_)?action_env|repo_env|test_env|define|override_module|override_repository)"
)
_WHOLE_OPTION = re.compile(
    rf"--(compilation_mode|compiler|config|cpu|features|strip)={_WORD}"
    r"|--[\w@/:.-]+=(?i:true|false)|--//jax:build_jaxlib=wheel|--[\w@/:]+:py_freethreaded=(yes|no)"
    r"|--[\w@/:]*jaxlib_git_hash=[0-9a-f]+|--define=xnn_enable_\w+=(true|false)"
    r"|--(action|repo)_env=(HERMETIC_(PYTHON|CUDA|CUDNN|NCCL|NVSHMEM)_VERSION|ONEAPI_VERSION"
    r"|HERMETIC_CUDA_COMPUTE_CAPABILITIES|TF_ROCM_AMDGPU_TARGETS|TF_ONEAPI_INTELGPU_TARGETS"
    r"|ML_WHEEL_(TYPE|BUILD_DATE|GIT_HASH|VERSION_SUFFIX))=[\w.,:+-]*",
    re.ASCII,
)
_OPTION_NAME = re.compile(r"--[\w@/:.-]+|-[a-zA-Z]", re.ASCII)


def public_compiler_flags(flags: Iterable[str]) -> list[str]:
    """Returns a compiler's or linker's flags without their private values.

    `-O3` stays, `-DTOKEN=x` becomes `-DTOKEN`, and `-I /path` becomes `-I`.
    """
    public, words = [], iter(flags)
    for word in words:
        flag = word + next(words, "") if word in ("-D", "-U") else word
        if _WHOLE_FLAG.fullmatch(flag):
            public.append(flag)
        elif name := _FLAG_NAME.match(flag):
            public.append(name[0])
    return public


def public_bazel_options(options: Iterable[str]) -> list[str]:
    """Returns Bazel's options without their private values.

    `--config=cuda` stays, `--define=key=x` becomes `--define=key`, and `--disk_cache=/path`
    becomes `--disk_cache`.
    """
    public: list[str] = []
    # Neighbours are read together, since `--copt=-D --copt=X=y` is one flag.
    for name, neighbours in groupby(options, key=lambda option: option.partition("=")[0]):
        if _COMPILER_OPTION.fullmatch(name):
            flags = (option.partition("=")[2] for option in neighbours)
            public += (f"{name}={flag}" for flag in public_compiler_flags(flags))
        else:
            public += filter(None, map(_public_option, neighbours))
    return public


def _public_option(option: str) -> str | None:
    if _WHOLE_OPTION.fullmatch(option):
        return option
    name, _, value = option.partition("=")
    if _NAMING_OPTION.fullmatch(name) and (key := re.match(r"[\w.-]+(?==|$)", value, re.ASCII)):
        return f"{name}={key[0]}"
    found = _OPTION_NAME.match(name)
    return found[0] if found else None
