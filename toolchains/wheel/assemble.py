"""The wheel rule's action: `assemble.py RECIPE OUTPUT_FOLDER`. wheel.bzl writes the recipe."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag

from jaxlib_builder import __version__
from jaxlib_builder.binaries.elf import Elf, read_elf, unversioned_imports
from jaxlib_builder.binaries.manylinux import outside_libraries, satisfied_platforms
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.wheels.project import Project
from jaxlib_builder.wheels.sbom import WHEEL_SBOM, wheel_sbom
from jaxlib_builder.wheels.writer import Content, write_wheel

MODULE = "_kernels"


@dataclass(frozen=True)
class Recipe:
    components: dict[str, str]
    extension: str
    files: dict[str, str]
    license_files: dict[str, list[str]]
    loader: list[str]
    options: dict[str, object]
    plugin: str | None
    plugins: list[str]
    project: str
    requirements: list[str]
    stamp: str


def third_party_licenses(recipe: Recipe) -> dict[str, Path]:
    licenses = {}
    for component, paths in recipe.license_files.items():
        names = [Path(path).name for path in paths]
        for path in map(Path, paths):
            name = path.name if names.count(path.name) == 1 else f"{path.name}.{path.parent.name}"
            licenses[f"third_party/{component}/{name}"] = path
    return licenses


def build_record(recipe: Recipe) -> bytes:
    record = {
        "schema": 1,
        "builder": __version__,
        "options": recipe.options,
        "components": recipe.components,
    }
    return json.dumps(record, indent=2, sort_keys=True).encode() + b"\n"


def read_project(path: Path) -> Project:
    """The command line has found the table sound, with every file of the workspace in sight."""
    try:
        return Project.read(path)
    except BuilderError as error:
        error.advice = f"List the files that {path} names in the wheel rule's project_files."
        raise


def read_extension(path: Path) -> Elf:
    """The linker must leave Python's symbols undefined, so it cannot catch a missing library."""
    with path.open("rb") as file:
        binary, imports = read_elf(file), unversioned_imports(file)
    undefined = [name for name in imports if not name.startswith(("Py", "_Py"))]
    if undefined and not outside_libraries(binary):
        raise BuilderError(
            f"The extension would fail to import: nothing defines {', '.join(undefined)}.",
            "Add the source or library that does to its deps. c++filt spells out a C++ name.",
        )
    return binary


def package_files(recipe: Recipe, package: str) -> dict[str, Content]:
    files = {name.removeprefix("src/"): Path(path) for name, path in recipe.files.items()}
    if strays := [name for name in files if not name.startswith(f"{package}/")]:
        raise BuilderError(
            f"{strays[0]} is outside the wheel's import package, {package}.",
            f"Keep srcs in a folder named {package} or src/{package} beside {recipe.project}.",
        )
    return {
        f"{package}/__init__.py": b"",
        **files,
        **{f"{package}/{Path(path).name}": Path(path) for path in recipe.loader},
    }


def assemble(recipe: Recipe, output: Path) -> None:
    stamp = Stamp(**json.loads(Path(recipe.stamp).read_bytes()))
    project = read_project(Path(recipe.project)).stamped(stamp)
    if recipe.plugin:
        project = project.as_plugin(recipe.plugin, recipe.requirements)
    else:
        project = project.offering(recipe.plugins)

    extension = Path(recipe.extension)
    binary = read_extension(extension)
    abi = recipe.components["python"].replace(".", "").replace("-ft", "t")
    tag = Tag(f"cp{abi.removesuffix('t')}", f"cp{abi}", satisfied_platforms(binary)[0])

    members = package_files(recipe, project.package)
    module = f"{MODULE}.cpython-{abi}-{binary.machine}-linux-gnu.so"
    members[f"{project.package}/{module}"] = extension
    dist_info = project.dist_info(third_party_licenses(recipe))
    dist_info["jaxlib-builder.json"] = build_record(recipe)
    linked = (recipe.components, binary.needed)
    dist_info[WHEEL_SBOM] = wheel_sbom(project.name, str(project.version), *linked)
    write_wheel(output, project.package, project.version, tag, members, dist_info)


if __name__ == "__main__":
    try:
        assemble(Recipe(**json.loads(Path(sys.argv[1]).read_bytes())), Path(sys.argv[2]))
    except BuilderError as error:
        sys.exit(f"{error.message}\n{error.advice}")
