"""Points a JAX checkout at a library's own files, where the user has pointed it at /usr."""

from dataclasses import replace

from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.staging import LIBRARIES, StagedLibrary, is_system_prefix


def with_staged_libraries(plan: Plan, host: Host) -> Plan:
    if plan.workspace_kind != "jax" or not plan.cuda:
        return plan
    parent = state_dir_of(plan.workspace, host) / "libraries"
    options, staged, notes = [], [], []
    for option in plan.options.build:
        variable, _, value = option.removeprefix("--repo_env=").partition("=")
        is_system = variable in LIBRARIES and is_system_prefix(plan.workspace / value)
        if is_system and (library := StagedLibrary.find(LIBRARIES[variable], host.machine, parent)):
            option = f"--repo_env={variable}={library.folder}"
            staged.append(library)
            notes.append(f"Using only the files of {LIBRARIES[variable]} from {value}.")
        options.append(option)
    return replace(
        plan,
        options=replace(plan.options, build=tuple(options)),
        staged=tuple(staged),
        notes=(*plan.notes, *notes),
    )
