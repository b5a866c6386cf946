"""The wheel rule's action: `assemble.py RECIPE OUTPUT_FOLDER`. wheel.bzl writes the recipe."""

import json
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from packaging.tags import Tag
from packaging.version import Version

from jaxlib_builder import __version__
from jaxlib_builder.binaries import linking
from jaxlib_builder.binaries.linking import SharedLibrary
from jaxlib_builder.binaries.manylinux import satisfied_platforms
from jaxlib_builder.errors import BuilderError, Problem, ProblemsError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.settings.toml import read_toml
from jaxlib_builder.wheels.dist_info import BUILD_RECORD, DEBUG_SYMBOLS
from jaxlib_builder.wheels.jaxlib_bound import with_oldest_jaxlib
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.wheels.public_options import public_compiler_flags
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, Linked, wheel_sbom
from jaxlib_builder.wheels.sources import source_digests
from jaxlib_builder.wheels.syntax import syntax_faults
from jaxlib_builder.wheels.writer import Content, write_wheel

# Starts the path of a `kernel_extension`.
PACKAGE_PLACEHOLDER = "{package}/"
RUNTIME_START = "JaxlibBuilderStart"
# The process supplies these, by loading the sanitizers' runtime before anything else.
SANITIZER_SYMBOLS = ("__asan_", "__lsan_", "__sanitizer_", "__ubsan_")


@dataclass(frozen=True)
class Extension:
    archive_use: str
    archives: list[str]
    debug_symbols: list[str]
    file: str
    label: str
    module: str | None
    needs_handlers: bool
    path: str
    tag: str | None

    @property
    def has_runtime(self) -> bool:
        return self.path.startswith(PACKAGE_PLACEHOLDER)

    def place(self, package: str) -> str:
        return self.path.replace(PACKAGE_PLACEHOLDER, f"{package}/")


@dataclass(frozen=True)
class Component(Linked):
    archives: list[str]
    license_files: list[str]
    only_if_linked: bool
    requirements: list[str]
    shared_libraries: list[str]


@dataclass(frozen=True)
class Recipe:
    build_files: dict[str, str]
    components: list[Component]
    executables: list[str]
    extensions: list[Extension]
    files: dict[str, str]
    loader: list[str]
    oldest_jaxlib: str | None
    options: dict[str, Any]
    plugin: str | None
    plugins: list[str]
    project: str
    sources: list[str]
    stamp: str
    syntax_check: list[str]
    version: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        fields = json.loads(path.read_bytes())
        fields["components"] = [Component(**each) for each in fields["components"]]
        fields["extensions"] = [Extension(**each) for each in fields["extensions"]]
        return cls(**fields)

    @property
    def has_runtime(self) -> bool:
        return any(extension.has_runtime for extension in self.extensions)

    @property
    def is_sanitized(self) -> bool:
        return "sanitizer" in self.options


def read_project(recipe: Recipe) -> Project:
    path, version = Path(recipe.project), Version(recipe.version) if recipe.version else None
    project = Project.of(path, read_toml(path).get("project"), version)
    project = project.stamped(Stamp(**json.loads(Path(recipe.stamp).read_bytes())))
    if recipe.oldest_jaxlib:
        project = with_oldest_jaxlib(project, Version(recipe.oldest_jaxlib))
    if recipe.is_sanitized:
        separator = "." if project.version.local else "+"
        project = project.with_version(Version(f"{project.version}{separator}asan"))
    if not recipe.plugin:
        return project.with_plugin_extras(recipe.plugins)
    requirements = dict.fromkeys(each for part in recipe.components for each in part.requirements)
    return project.as_plugin(recipe.plugin, list(requirements), has_runtime=recipe.has_runtime)


def link_problems(
    recipe: Recipe, built: Sequence[SharedLibrary], carried: Mapping[str, SharedLibrary]
) -> Iterator[Problem]:
    binaries = list(zip(recipe.extensions, built, strict=True))
    bound = {path for each, _ in binaries if not each.has_runtime for path in each.archives}
    for extension, binary in binaries:
        undefined = linking.undefined_symbols(binary, carried)
        if not recipe.is_sanitized and needs_a_sanitizer(binary):
            yield Problem(
                f"{extension.label} was compiled with a sanitizer, and its wheel would not say so.",
                "Leave out -fsanitize and such features, and pass --config=asan.",
            )
        undefined = [name for name in undefined if not name.startswith(SANITIZER_SYMBOLS)]
        has_no_start = extension.has_runtime and RUNTIME_START not in binary.symbols(defined=True)
        if has_no_start or linking.RENAMED_INIT in undefined:
            yield missing_init(extension)
        elif undefined:
            yield Problem(
                f"{extension.label} would fail to load: nothing defines {', '.join(undefined)}.",
                "Add the source or library that does to its deps. c++filt spells out a C++ name.",
            )
        unbound = (Path(path) for path in extension.archives if path not in bound)
        for name in linking.handler_symbols(unbound):
            yield Problem(
                f"Nothing would register XLA_FFI_DEFINE_HANDLER_SYMBOL({name}, ...) "
                f"in {extension.label}.",
                f'Write JAXLIB_BUILDER_HANDLER("{name}", platform, ...) in its place, or build '
                "that source as a python_extension with a binding, or as a ctypes_library.",
            )
        if extension.needs_handlers and not binary.has_handlers:
            yield Problem(
                f"{extension.label} has no handler, so JAX could call nothing in it.",
                "Add a JAXLIB_BUILDER_HANDLER to one of its libraries. If the project has none for "
                "this backend, leave its `cpu` or `gpu` out of kernel_wheels.",
            )


def syntax_problems(recipe: Recipe, project: Project) -> list[Problem]:
    files = {unquote(place): Path(path) for place, path in recipe.files.items()}
    for place, folder in [each for each in files.items() if each[1].is_dir()]:
        files |= {f"{place}/{path.relative_to(folder)}": path for path in folder.rglob("*.py")}
    sources = {place: file for place, file in files.items() if place.endswith(".py")}
    faults = (
        faults_for_its_python(sources, *recipe.syntax_check)
        if recipe.syntax_check
        else syntax_faults(sources, project.metadata.requires_python)
    )
    advice = "Correct it, or add it to `exclude` in [tool.jaxlib-builder.workspace]."
    return [Problem(fault, advice) for fault in faults]


def faults_for_its_python(sources: Mapping[str, Path], python: str, script: str) -> list[str]:
    """Compiles the files with the Python of the wheel's modules, whose grammar may not be ours."""
    return subprocess.run(
        [python, "-S", "-B", "-Wignore", script],
        input="".join(f"{p}\0{file}\0" for p, file in sources.items()),
        env={"PYTHONHOME": str(Path(python).parent.parent), "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
        check=True,
    ).stdout.splitlines()


def needs_a_sanitizer(binary: SharedLibrary) -> bool:
    """Says whether the binary calls a function that only a sanitizing compiler adds calls to."""
    calls = ("__asan_init", "__msan_init", "__tsan_init", "__ubsan_handle_")
    return any(name.startswith(calls) for name in binary.symbols(defined=False))


def missing_init(extension: Extension) -> Problem:
    if extension.module is None:
        advice = "Add @jaxlib_builder//plugins/runtime:module to its deps."
        return Problem(f"{extension.label} has no module in it.", advice)
    name = extension.module.rpartition(".")[2]
    needs = f"{extension.label} is the module {extension.module}, so it needs PyInit_{name}"
    if others := linking.init_functions(map(Path, extension.archives)):
        return Problem(
            f"{needs}, but its sources define {', '.join(others)}.",
            "Make `module` end in the name that NB_MODULE or PYBIND11_MODULE is given.",
        )
    return Problem(
        f"{needs}, and its sources have no binding.",
        f"Add NB_MODULE({name}, m) or PYBIND11_MODULE({name}, m) to hand Python the handlers, "
        "or build them as a ctypes_library.",
    )


def widest_tag(
    extensions: Sequence[Extension], binaries: Sequence[SharedLibrary], bundled: Collection[str]
) -> Tag:
    """Returns the widest wheel tag that every binary satisfies."""
    abis = {extension.tag for extension in extensions if extension.tag}
    python, abi = min(abis, key=lambda tag: tag.endswith("abi3"), default="py3-none").split("-")
    each = [satisfied_platforms(b.elf, bundled, b.symbols(defined=False)) for b in binaries]
    first, *others = each or [["any"]]
    platform = next((tag for tag in first if all(tag in other for other in others)), first[-1])
    return Tag(python, abi, platform)


def linked_components(recipe: Recipe, carried: Collection[str]) -> list[Component]:
    """Returns the third-party components that ended up in the wheel, of all that were offered."""
    used = {path for each in recipe.extensions for path in linking.used_archives(each.archive_use)}
    return [
        component
        for component in recipe.components
        if not component.only_if_linked
        or used.intersection(component.archives)
        or any(Path(path).name in carried for path in component.shared_libraries)
    ]


def third_party_licenses(components: Sequence[Component]) -> dict[str, Path]:
    licenses = {}
    for component in components:
        names = [Path(path).name for path in component.license_files]
        for path in map(Path, component.license_files):
            name = path.name if names.count(path.name) == 1 else f"{path.name}.{path.parent.name}"
            licenses[f"third_party/{component.name}/{name}"] = path
    return licenses


def build_record(
    recipe: Recipe, components: Sequence[Component], built: Sequence[SharedLibrary]
) -> dict[str, object]:
    flags = ("copts", "cxxopts", "linkopts")
    files = [path for path in recipe.sources if Path(path).is_file()]
    return {
        "schema": 1,
        "builder": __version__,
        "options": recipe.options | {k: public_compiler_flags(recipe.options[k]) for k in flags},
        "components": {component.name: component.version for component in components},
        "cpu_features": sorted({name for binary in built for name in binary.cpu_features}),
        "sources": recipe.build_files | source_digests(files),
    }


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=2, sort_keys=True).encode() + b"\n"


def members_of(recipe: Recipe, package: str) -> dict[str, Content]:
    return {
        **({f"{package}/__init__.py": b""} if recipe.has_runtime else {}),
        **{unquote(place): Path(path) for place, path in recipe.files.items()},
        **{f"{package}/{Path(path).name}": Path(path) for path in recipe.loader},
        **{each.place(package): Path(each.file) for each in recipe.extensions},
    }


def copy_debug_symbols(recipe: Recipe, package: str, output: Path) -> dict[str, str]:
    """Copies any separate symbols to `output`, and returns each such library's build id."""
    build_ids = {}
    for extension in recipe.extensions:
        for symbols in extension.debug_symbols:
            if not (build_id := SharedLibrary.read(Path(extension.file)).build_id):
                raise BuilderError(
                    f"{extension.label} has no build id, so no debugger could find its symbols.",
                    "Leave --build-id out of the linker's options, or pass --debug_symbols=false.",
                )
            output.mkdir(exist_ok=True)
            shutil.copyfile(symbols, output / f"{build_id}.debug")
            build_ids[extension.place(package)] = build_id
    return build_ids


def assemble(recipe: Recipe, output: Path) -> None:
    project = read_project(recipe)
    built = [SharedLibrary.read(Path(extension.file)) for extension in recipe.extensions]
    offered = {Path(p).name: Path(p) for each in recipe.components for p in each.shared_libraries}
    carried = linking.needed_by(built, offered)
    if problems := [*link_problems(recipe, built, carried), *syntax_problems(recipe, project)]:
        raise ProblemsError(problems)
    prebuilt = linking.libraries_among({place: Path(file) for place, file in recipe.files.items()})
    binaries, bundled = [*built, *carried.values(), *prebuilt.values()], {*carried, *prebuilt}
    components = linked_components(recipe, carried)

    members = members_of(recipe, project.package)
    members |= {f"{project.package}.libs/{name}": each.path for name, each in carried.items()}
    dist_info = project.dist_info(third_party_licenses(components))
    record = build_record(recipe, components, built)
    if build_ids := copy_debug_symbols(recipe, project.package, output):
        record[DEBUG_SYMBOLS] = build_ids
    dist_info[BUILD_RECORD] = as_json(record)
    if recipe.has_runtime:
        # For the loader: rebuilding an editable install renews its package, not its .dist-info.
        members[f"{project.package}/_sources.json"] = as_json(record["sources"])
    outside = {name for binary in binaries for name in binary.elf.needed} - bundled
    dist_info[WHEEL_SBOM] = wheel_sbom(project.name, str(project.version), components, outside)
    tag = widest_tag(recipe.extensions, binaries, bundled)
    if recipe.is_sanitized:  # No manylinux has the runtime that it needs.
        tag = Tag(tag.interpreter, tag.abi, f"linux_{built[0].elf.machine}") if built else tag
    programs = set(map(unquote, recipe.executables))
    write_wheel(output, project.package, project.version, tag, members, dist_info, programs)


if __name__ == "__main__":
    try:
        assemble(Recipe.read(Path(sys.argv[1])), Path(sys.argv[2]))
    except BuilderError as error:
        sys.exit("\n".join(f"{each.message}\n{each.advice}" for each in error.problems))
