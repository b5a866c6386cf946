"""Compares what a JAX checkout's build/build.py gives Bazel with what jaxlib-builder plans.

It runs the checkout's own build.py, so point it only at a checkout that you trust. Stand-ins take
the place of Bazel and clang: nothing is built or downloaded, and the checkout stays as it is.
The exit status is 1 if a difference is not an intended one, or if nothing could be compared.
"""

# ruff: noqa: T201

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

GPU_SET = "--wheels=jaxlib,jax-cuda-plugin,jax-cuda-pjrt"
# The flags of `build` to try. {tools} is the folder of the stand-ins.
CASES = (
    "--wheels=jaxlib",
    "--wheels=jax --use_new_wheel_build_rule",
    "--wheels=jaxlib --editable",
    "--wheels=jaxlib --python_version=3.13",
    "--wheels=jaxlib --clang_path={tools}/clang",
    "--wheels=jaxlib --disable_mkl_dnn --target_cpu_features=native",
    "--wheels=jaxlib --target_cpu=aarch64",
    "--wheels=jaxlib --local_xla_path={tools}",
    "--wheels=jaxlib --bazel_startup_options=--nobatch --bazel_options=--copt=-g",
    f"{GPU_SET} --bazel_options=--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES=sm_90",
    "--wheels=jaxlib --bazel_options=--repo_env=ML_WHEEL_TYPE=release",
    GPU_SET,
    f"{GPU_SET} --use_new_wheel_build_rule",
    f"{GPU_SET} --editable --disable_nccl",
    f"{GPU_SET} --build_cuda_with_clang --clang_path={{tools}}/clang",
    f"{GPU_SET} --cuda_version=12.6.3 --cudnn_version=9.5.1 --cuda_compute_capabilities=sm_80",
    "--wheels=jax-rocm-plugin,jax-rocm-pjrt --rocm_path={tools} --rocm_amdgpu_targets=gfx942",
)


@dataclass(frozen=True)
class Intended:
    """A kind of difference that is meant, in the cases whose flags contain `flag`."""

    pattern: str
    reason: str
    flag: str = ""


INTENDED = (
    Intended(
        r"adds --(build_event_|execution_log_|(no)?show_|ui_|progress_|color|curses|profile).*"
        r"|lets --verbose_failures=.*",
        "Reporting options change no action.",
    ),
    Intended(
        r"adds --(disk_cache|repository_cache|jobs|local_\w*resources)=.*",
        "Caching and scheduling options change no action.",
    ),
    Intended(
        r"adds --(repo_env=CXX=.*|define=xnn_enable_avxvnniint8=false|override_module=xla=.*)",
        "Later releases of build.py add these too.",
    ),
    Intended(
        r"adds --repo_env=(ROCM_PATH|TF_ROCM_AMDGPU_TARGETS)=.*",
        "The ROCm rules read these from --repo_env.",
    ),
    Intended(
        r"adds --config=native_arch_posix",
        "Early releases of build.py ignore --target_cpu_features=native.",
        flag="--target_cpu_features=native",
    ),
    Intended(
        r"lacks --config=avx_posix",
        "AVX is an x86 feature, which build.py also asks of other CPUs.",
        flag="--target_cpu=aarch64",
    ),
    Intended(
        r"(adds|lacks) argument --output_path=.*",
        "Wheels are written to a private folder, and published once they are verified.",
    ),
)

_RC_FILE = ".jax_configure.bazelrc"
_BAZEL = """\
#!/bin/sh
if [ "$1" = --version ]; then echo "bazel {version}"; else printf '%s\\0' "$@" > "call.$$"; fi
"""
_CLANG = """\
#!/bin/sh
if [ "$1" = -E ]; then echo 18; else echo "clang version 18.1.8"; fi
"""
_SETS_A_VARIABLE = re.compile(r"--(\w+_env|define|override_\w+)=[^=]*")
_ADDS_UP = re.compile(r"--\w*(opt|features)=")


@dataclass(frozen=True)
class Invocation:
    """What Bazel is given for one target, the options of the generated rc file included."""

    verb: str
    startup: Sequence[str] = ()
    options: Sequence[str] = ()
    arguments: Sequence[str] = ()


Targets = dict[str, Invocation]
Configs = Mapping[str, Sequence[str]]


class NotComparableError(Exception):
    """One of the two programs rejected the flags."""


def targets_of(commands: Iterable[Sequence[str]], rc_options: Sequence[str]) -> Targets:
    """Returns the invocation of each label. Running a target counts over building it."""
    targets: Targets = {}
    for command in commands:
        words = [word for word in command if word]
        verb = next(word for word in words if not word.startswith("-"))
        start, end = words.index(verb), [*words, "--"].index("--")
        own = words[start + 1 : end]
        options = [*rc_options, *(word for word in own if word.startswith("-"))]
        for label in own:
            if not label.startswith("-") and (verb == "run" or label not in targets):
                targets[label] = Invocation(verb, words[:start], options, words[end + 1 :])
    return targets


def configs_in(rc_text: str) -> dict[str, list[str]]:
    """Returns the build options of an rc file by config, with "" for those that always apply."""
    configs: dict[str, list[str]] = {}
    for line in rc_text.replace("\\\n", "").splitlines():
        if found := re.match(r"(?:build|common)(?::(\S+))?\s(.*)", line):
            configs.setdefault(found[1] or "", []).extend(shlex.split(found[2], comments=True))
    return configs


def final_values(options: Iterable[str], configs: Configs) -> dict[str, str]:
    """Returns the option that wins for each setting, once configs are expanded."""
    winners: dict[str, str] = {}
    for option in options:
        if option.startswith("--config="):
            winners |= final_values(configs.get(option.partition("=")[2], ()), configs)
        elif variable := _SETS_A_VARIABLE.match(option):
            winners[variable[0]] = option
        elif option.startswith("--") and not _ADDS_UP.match(option):
            winners[option.partition("=")[0]] = option
    return winners


def differences(theirs: Targets, ours: Targets, configs: Configs) -> Iterator[tuple[str, str]]:
    """Yields a label and a description for each way in which our plan differs from build.py's."""
    for label in sorted(theirs.keys() | ours.keys()):
        if label in theirs and label in ours:
            for text in _invocation_differences(theirs[label], ours[label], configs):
                yield label, text
        else:
            yield label, "adds this target" if label in ours else "lacks this target"


def _invocation_differences(
    theirs: Invocation, ours: Invocation, configs: Configs
) -> Iterator[str]:
    if theirs.verb != ours.verb:
        yield f"uses `{ours.verb}` in place of `{theirs.verb}`"
    for kind, wanted, planned in (
        ("startup option ", theirs.startup, ours.startup),
        ("", theirs.options, ours.options),
        ("argument ", theirs.arguments, ours.arguments),
    ):
        yield from (f"lacks {kind}{word}" for word in sorted({*wanted} - {*planned}))
        yield from (f"adds {kind}{word}" for word in sorted({*planned} - {*wanted}))
    # The last value wins in Bazel, so the same options in another order can be another build.
    wanted_values, planned_values = (
        final_values((option for option in one.options if option in other.options), configs)
        for one, other in ((theirs, ours), (ours, theirs))
    )
    for setting, option in wanted_values.items():
        if planned_values[setting] != option:
            yield f"lets {planned_values[setting]} win over {option}"


def reason_for(difference: str, flags: str) -> str | None:
    """Returns why a difference is intended, or None if it is not."""
    matching = (i for i in INTENDED if i.flag in flags and re.fullmatch(i.pattern, difference))
    return next((intended.reason for intended in matching), None)


def _write_stand_ins(tools: Path, checkout: Path) -> None:
    bazel = _BAZEL.format(version=(checkout / ".bazelversion").read_text().split()[0])
    for name, script in (("bazel", bazel), ("clang", _CLANG), ("clang++", _CLANG)):
        (tools / name).write_text(script)
        (tools / name).chmod(0o755)


def _link_sources(checkout: Path, view: Path) -> None:
    """Fills `view` with links to the checkout, leaving out settings and what a build writes."""
    for entry in checkout.iterdir():
        if not entry.name.startswith((_RC_FILE, "bazel-", "dist", "jaxlib-builder.toml")):
            (view / entry.name).symlink_to(entry)


def _run(name: str, command: Sequence[str], view: Path, tools: Path) -> str:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAXLIB_BUILDER_")}
    environment["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=view, env=environment, capture_output=True, text=True)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise NotComparableError(f"{name} exits with {done.returncode}: {last_line}")
    return done.stdout


def _recorded_targets(arguments: Sequence[str], view: Path, tools: Path) -> Targets:
    _run("build.py", [sys.executable, "-B", "build/build.py", *arguments], view, tools)
    calls = [path.read_text().split("\0") for path in view.glob("call.*")]
    return targets_of(calls, configs_in((view / _RC_FILE).read_text()).get("", []))


def _planned_targets(arguments: Sequence[str], view: Path, tools: Path) -> Targets:
    command = [sys.executable, "-m", "jaxlib_builder", *arguments]
    dry_run = _run(
        "jaxlib-builder", [*command, "--dry_run", "--json", "--skip_checks"], view, tools
    )
    plan = json.loads(dry_run)
    return targets_of((words[1:] for words in plan["commands"]), plan["options"])


def compare_case(flags: str, checkout: Path, tools: Path) -> list[tuple[str, str]]:
    """Returns every difference for these flags. Raises NotComparableError if build.py fails."""
    with tempfile.TemporaryDirectory() as folder:
        view = Path(folder)
        _link_sources(checkout, view)
        given = [word.replace("{tools}", str(tools)) for word in shlex.split(flags)]
        # These two come last, so that no case can reach a real Bazel or a folder of the user's.
        fixed = [f"--bazel_path={tools / 'bazel'}", f"--output_path={view / 'dist'}"]
        if "--python_version" not in flags:
            fixed.append("--python_version=3.12")
        theirs = _recorded_targets(["build", *given, *fixed], view, tools)
        try:
            ours = _planned_targets(["build", *given, *fixed], view, tools)
        except NotComparableError as refusal:
            return [("all targets", str(refusal))]
    return list(differences(theirs, ours, configs_in((checkout / ".bazelrc").read_text())))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("checkout", type=Path, help="a JAX checkout, 0.4.38 or later")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="flags to try, not the usual cases")
    given = parser.parse_args()
    checkout = given.checkout.resolve()
    if not all((checkout / name).is_file() for name in ("build/build.py", ".bazelversion")):
        parser.error(f"{checkout} lacks build/build.py or .bazelversion. Name a JAX checkout.")

    outcomes: Counter[str] = Counter()
    reasons: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        tools = Path(folder).resolve()
        _write_stand_ins(tools, checkout)
        for flags in [shlex.join(given.flags)] if given.flags else CASES:
            try:
                found = compare_case(flags, checkout, tools)
            except NotComparableError as failure:
                outcome, details = "skipped", [str(failure)]
            else:
                reasons.update(filter(None, (reason_for(text, flags) for _, text in found)))
                details = [f"{at}: {text}" for at, text in found if not reason_for(text, flags)]
                outcome = "differ" if details else "agree"
            outcomes[outcome] += 1
            print(f"{outcome:8}{flags}", *details, sep="\n          ", flush=True)
    if reasons:
        print("Intended differences:", *sorted(reasons), sep="\n  ")
    print(", ".join(f"{outcomes[each]} {each}" for each in ("agree", "differ", "skipped")))
    return 0 if outcomes["agree"] and not outcomes["differ"] else 1


if __name__ == "__main__":
    sys.exit(main())
