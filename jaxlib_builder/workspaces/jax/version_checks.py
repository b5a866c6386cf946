"""The preflight checks of CUDA, its libraries and clang against a JAX checkout's own limits."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight import gpus
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cuda
from jaxlib_builder.workspaces.jax.checkout import Checkout
from jaxlib_builder.workspaces.jax.known_faults import Fault
from jaxlib_builder.workspaces.jax.limits import DOWNLOADS, Limits

_NUMBERS = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")


def cuda_version_exists(request: Request) -> Iterator[Problem]:
    """Checks that the checkout's rules know the CUDA that was asked for."""
    choice, settings = request.plan.cuda, request.settings
    if not (choice and choice.version):
        return
    if settings.cuda_major_version not in (None, choice.version.partition(".")[0]):
        yield warning(
            f"The build uses CUDA {choice.version}, in spite of "
            f"--cuda_major_version={settings.cuda_major_version}.",
            "Name the release that you want with --cuda_version alone.",
        )
    build = _Build(request)
    problems = [*build.download_problems("cuda"), *build.ptx_problems("cuda", choice.version)]
    yield from (problems or list(build.local_toolkit_problems()))[:1]


def library_versions_exist(request: Request) -> Iterator[Problem]:
    """Checks that the checkout's rules can download the cuDNN, NCCL and NVSHMEM asked for."""
    if not request.plan.cuda:
        return
    build = _Build(request)
    for part in ("cudnn", "nvshmem"):
        yield from build.download_problems(part)
    asked, fixed = build.asked("nccl"), build.limits.rules.oldest.get("fixed_nccl")
    if not fixed:
        # Without NCCL, Bazel may never fetch it.
        is_unused = request.settings.disable_nccl
        for problem in build.download_problems("nccl"):
            yield replace(problem, is_warning=problem.is_warning or is_unused)
    elif asked and asked not in fixed and not build.limits.is_own("nccl", asked):
        yield warning(
            f"NCCL {asked} was asked for, but the rules of JAX {build.limits.rules.release} "
            "choose their NCCL themselves.",
            "Leave the version out, or name a copy with "
            "--bazel_options=--repo_env=LOCAL_NCCL_PATH=DIR.",
        )


def clang_suits_cuda(request: Request) -> Iterator[Problem]:
    clang = request.plan.clang
    if request.plan.cuda and clang and clang.path and clang.major:
        # The rules ask a compiler for its version only if its real path says that it is clang.
        is_asked = "clang" in str(clang.path.resolve())
        for problem in _Build(request).ptx_problems("clang", str(clang.major)):
            yield replace(problem, is_warning=problem.is_warning or not is_asked)
    # JAX's rules may adapt the toolkit to their clang.
    yield from (replace(each, is_warning=True) for each in gpus.clang_is_new_enough(request))


def versions_have_no_known_fault(request: Request) -> Iterator[Problem]:
    if request.compiles:
        build = _Build(request)
        yield from (build.problem_of(f) for f in build.limits.faults if f.strikes(build.used))


class _Build:
    """The versions that a request uses, beside the limits of its checkout."""

    def __init__(self, request: Request) -> None:
        self._request, plan = request, request.plan
        self.limits = Limits(Checkout(plan.workspace), request.rc.in_effect(plan.options.shared))
        toolkit = plan.cuda and plan.cuda.local_toolkit
        self._local_release = cuda.release_of_toolkit(toolkit) if toolkit else None

    def asked(self, part: str) -> str | None:
        """Returns the version that the rules are to download, if they are to download one."""
        download, variables = DOWNLOADS[part], self._request.variables
        is_downloaded = self._request.plan.cuda and not variables.get(download.local_variable)
        version = variables.get(download.variable, "")
        # Another check refuses what is no version at all.
        return version if is_downloaded and version[:1].isdigit() else None

    @cached_property
    def used(self) -> dict[str, str]:
        """The versions that are known, by what they are versions of."""
        found = {part: self.asked(part) or "" for part in DOWNLOADS}
        if self._local_release:
            # Its header does not tell the patch, so it gets the benefit of the doubt.
            found["cuda"] = f"{self._local_release}.99"
        clang = self._request.plan.clang
        # Apple numbers its clang differently.
        if clang and clang.major and self._request.host.system == "Linux":
            found["clang"] = str(clang.major)
        return {part: version for part, version in found.items() if _NUMBERS.fullmatch(version)}

    def download_problems(self, part: str) -> Iterator[Problem]:
        version, limits = self.asked(part), self.limits
        if not version or part not in limits.rules.oldest or version in limits.rules.oldest[part]:
            return
        name, advice = f"{_title(part)} {version}", self._advice(part, version)
        is_sure = not limits.doubt and version not in limits.rules.newest[part]
        if not is_sure and limits.is_own(part, version):
            return
        if is_sure or (_cannot_exist(part, version) and not limits.is_overridden):
            yield Problem(f"This checkout's rules cannot download {name}.", advice)
        else:
            yield self._doubt(f"be unable to download {name}", advice)

    def ptx_problems(self, part: str, version: str) -> Iterator[Problem]:
        """Checks the table of PTX versions, which the rules consult even when nvcc compiles."""
        key, entry = (
            ("cuda_release", cuda.release_of(version)) if part == "cuda" else (part, version)
        )
        limits = self.limits
        oldest, newest = (rules.get(key) for rules in (limits.rules.oldest, limits.rules.newest))
        if not newest or entry in (oldest or newest) or not _NUMBERS.fullmatch(entry):
            return
        name, advice = f"{_title(part)} {entry}", self._advice(part, version)
        if oldest and entry not in newest and not limits.doubt:
            yield Problem(
                f"This checkout's rules stop at {name}, for which they have no PTX version.", advice
            )
        elif not (part == "cuda" and limits.is_own(part, version)):
            yield self._doubt(f"have no PTX version for {name}", advice)

    def local_toolkit_problems(self) -> Iterator[Problem]:
        release, known = self._local_release, self.limits.rules.newest["cuda"]
        choice = self._request.plan.cuda
        if not (release and choice and version_numbers(release) > version_numbers(known[-1])):
            return
        is_named = release == cuda.release_of(choice.version)
        if not (is_named and self.limits.is_own("cuda", choice.version)):
            yield warning(
                f"{choice.local_toolkit} holds CUDA {release}, and the rules of JAX "
                f"{self.limits.rules.release} end at {known[-1]}.",
                f"If the build fails: {self._advice('cuda', release)}",
            )

    def problem_of(self, fault: Fault) -> Problem:
        limits, wheels = self.limits, {wheel.selector for wheel in self._request.plan.wheels}
        is_sure = (
            fault.is_sure
            and not (fault.is_in_a_dependency and limits.doubt)
            # Later sources may have put the sign behind a condition.
            and not (fault.sign and limits.is_newer_than_the_table)
            and fault.wheel in (None, *wheels)
        )
        names = (f"{_title(p)} {self.used[p].removesuffix('.99')}" for p in fault.versions)
        way_round = f" Or add --bazel_options={fault.way_round[0]}." if fault.way_round else ""
        return Problem(
            f"This checkout {'cannot' if is_sure else 'may not'} be built with "
            f"{' and '.join(names)}: {fault.reason} ({fault.source}).",
            self._advice(fault.part, self.used[fault.part]) + way_round,
            is_warning=not is_sure,
        )

    def _doubt(self, what_may_happen: str, advice: str) -> Problem:
        why = self.limits.doubt or "this tool knows them only roughly"
        return warning(
            f"This checkout's rules may {what_may_happen}. That is not certain, since {why}.",
            f"If the build fails: {advice}",
        )

    def _advice(self, part: str, version: str) -> str:
        """Names the accepted version that is nearest to one that is not, and then all of them."""
        accepted = self.limits.accepted(part, self.used)
        if not accepted:
            return f"Choose another CUDA, since no {_title(part)} is known to suit this one."
        nearest = _nearest(version, accepted)
        if part == "clang":
            step = f"Name clang {nearest} with --clang_path"
        elif part == "cuda" and self._local_release:
            step = f"Use a toolkit of CUDA {nearest}, with {self._flag(part)}={nearest}"
        else:
            step = f"Pass {self._flag(part)}={nearest}"
        if part == "cuda" and self._needs_other_architectures(nearest):
            step += " and --cuda_compute_capabilities that it has"
        return f"{step}. This checkout accepts {_title(part)} {' '.join(accepted)}."

    def _flag(self, part: str) -> str:
        download = DOWNLOADS[part]
        return gpus.flag_for_version(self._request, download.setting, download.variable)

    def _needs_other_architectures(self, version: str) -> bool:
        choice = self._request.plan.cuda
        return bool(choice and not cuda.compiles_for(version, choice.capabilities))


def _title(part: str) -> str:
    return DOWNLOADS[part].title if part in DOWNLOADS else part


def _nearest(version: str, accepted: tuple[str, ...]) -> str:
    """Returns the last with the same minor version, or else the next one up in the same major."""
    numbers = version_numbers(version)
    same_minor = [each for each in accepted if version_numbers(each)[:2] == numbers[:2]]
    same_major = [each for each in accepted if version_numbers(each)[:1] == numbers[:1]]
    among = same_minor or same_major or accepted
    return next((each for each in among if version_numbers(each) > (*numbers, 99)), among[-1])


def _cannot_exist(part: str, version: str) -> bool:
    """Says whether no rules can list a version: it lacks a patch, or NVIDIA skipped the release."""
    numbers = version_numbers(version)
    releases = [each for each in map(version_numbers, cuda.RELEASES) if each[:1] == numbers[:1]]
    is_skipped = (
        part == "cuda" and numbers[:2] not in releases and any(r > numbers for r in releases)
    )
    return len(numbers) < 3 or is_skipped
