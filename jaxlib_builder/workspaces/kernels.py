"""A kernel workspace: one that builds kernel wheels with the rules in toolchains/."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.accelerators import cpu, cuda
from jaxlib_builder.bazel.launcher import jdk_option, provisioned_launcher, users_launcher
from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.plan import Command, CudaChoice, Plan, PlannedWheel, state_dir_of
from jaxlib_builder.provision.locks import Lock, find_lock
from jaxlib_builder.provision.store import Store
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.selectors import CUDA_PLUGIN, JAX_CHECKOUT_ONLY
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.workspaces.kernels_manifest import read_manifest


@dataclass(frozen=True)
class KernelWorkspace:
    root: Path
    targets: Mapping[str, str]
    project: Project
    bazel_version: str | None

    def plan(self, settings: Settings, host: Host) -> Plan:
        self._refuse_unknown(settings.wheels)
        toolchains = self._toolchains(settings, host)
        cuda_choice = None
        if "cuda" in toolchains:
            asked = settings.cuda_compute_capabilities
            capabilities = cuda.DEFAULT_CAPABILITIES if asked is None else asked
            cuda_choice = CudaChoice(
                toolchains["cuda"].version, cuda.parse_capabilities(capabilities)
            )
        if settings.bazel_path:
            launcher = users_launcher(settings.bazel_path)
        else:
            launcher = provisioned_launcher(Store(host).path_of(toolchains["bazel"]))
        return Plan(
            workspace_kind="kernels",
            workspace=self.root,
            python_version=toolchains["python"].version,
            toolchains=tuple(toolchains.values()),
            launcher=(*launcher, *settings.bazel_startup_options),
            options=self._options(settings, host, toolchains, cuda_choice),
            commands=(Command("build", tuple(self.targets[name] for name in settings.wheels)),),
            wheels=tuple(self._wheel(selector, cuda_choice) for selector in settings.wheels),
            output_dir=settings.output_path or self.root / "dist",
            cuda=cuda_choice,
        )

    def _refuse_unknown(self, selectors: tuple[str, ...]) -> None:
        problems = [
            f"{selector} is a part of JAX itself and needs a JAX checkout."
            if selector in JAX_CHECKOUT_ONLY
            else f"There is no wheel named {selector!r} here."
            for selector in selectors
            if selector not in self.targets
        ]
        if problems or not selectors:
            valid = f"This workspace builds {', '.join(self.targets)}."
            raise RefusedError(
                " ".join([*(problems or ["--wheels is empty."]), valid]),
                f"For all of them, pass --wheels={','.join(self.targets)}.",
            )

    def _toolchains(self, settings: Settings, host: Host) -> dict[str, Lock]:
        """Only those that the requested wheels need, by name."""
        python_version = settings.python_version
        oldest_jaxlib = str(self.project.oldest_jaxlib())
        locks = [
            find_lock("clang"),
            find_lock(
                "python",
                host.python_version if python_version is None else python_version,
                "Choose one with --python_version.",
            ),
            find_lock("nanobind"),
            find_lock("xla-ffi", oldest_jaxlib, f"Require that jaxlib in {self.project.path}."),
            find_lock("packer"),
        ]
        if CUDA_PLUGIN in settings.wheels:
            locks.append(find_lock("cuda"))
        if not settings.bazel_path:
            advice = "Name one in .bazelversion, or pass --bazel_path."
            locks.insert(0, find_lock("bazel", self.bazel_version, advice))
        return {lock.name: lock for lock in locks}

    def _options(
        self,
        settings: Settings,
        host: Host,
        toolchains: dict[str, Lock],
        cuda_choice: CudaChoice | None,
    ) -> OptionSet:
        # Passed to repositories, a choice reaches only the actions that use that repository.
        variables = {"HERMETIC_PYTHON_VERSION": toolchains["python"].version}
        configs = ["--config=clang", *cpu.feature_options(settings.target_cpu_features)]
        if cuda_choice:
            capabilities = ",".join(map(str, cuda_choice.capabilities))
            variables["HERMETIC_CUDA_COMPUTE_CAPABILITIES"] = capabilities
            configs += ["--config=cuda", "--config=build_cuda_with_nvcc"]
        startup = self._output_locations(settings, host)
        for name, lock in toolchains.items():
            folder = Store(host).path_of(lock)
            if name == "bazel":
                startup += (jdk_option(folder),)
            else:
                variables[f"HERMETIC_{name.upper().replace('-', '_')}_ROOT"] = str(folder)
        return OptionSet(
            startup=startup,
            repositories=tuple(f"--repo_env={name}={value}" for name, value in variables.items()),
            build=tuple(configs),
        ).followed_by(settings.bazel_options)

    def _output_locations(self, settings: Settings, host: Host) -> tuple[str, ...]:
        """Keeps Bazel's files under the cache folder, unless the user has placed them."""
        placing = ("--output_base", "--output_user_root")
        if any(option.startswith(placing) for option in settings.bazel_startup_options):
            return ()
        return (
            f"--output_user_root={host.cache_dir / 'bazel'}",
            f"--output_base={state_dir_of(self.root, host) / 'bazel'}",
        )

    def _wheel(self, selector: str, cuda_choice: CudaChoice | None) -> PlannedWheel:
        capabilities = cuda_choice.capabilities if cuda_choice and selector == CUDA_PLUGIN else ()
        return PlannedWheel(selector, self.targets[selector], cuda.gpu_code_of(capabilities))


def recognise(folder: Path) -> KernelWorkspace | None:
    pyproject = folder / "pyproject.toml"
    if not ((folder / "WORKSPACE").is_file() and pyproject.is_file()):
        return None
    if (manifest := read_manifest(pyproject)) is None:
        return None
    pin = folder / ".bazelversion"
    words = pin.read_text(encoding="utf-8-sig", errors="replace").split() if pin.is_file() else []
    project = Project.read(manifest.project)
    return KernelWorkspace(folder, manifest.targets, project, words[0] if words else None)
