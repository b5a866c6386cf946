"""Checks that each entry point names a module in the wheel, and something that it defines."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import EntryPoint, WheelFacts
from jaxlib_builder.verify.findings import Defect

_ENTRY = re.compile(r"([^=]+)=\s*([\w.]+)\s*(?::\s*([\w.]+)\s*)?(?:\[.*\])?")
_MODULE_FILE = re.compile(r"(.*?)(?:/__init__)?\.(?:pyc?|(?:[\w-]+\.)?(?:so|pyd))")


def check_entry_points(wheel: WheelFacts) -> Iterator[Defect]:
    if not wheel.entry_points:
        return
    modules = {found[1] for path in wheel.installed if (found := _MODULE_FILE.fullmatch(path))}
    folders = {path.rpartition("/")[0] for path in wheel.installed}
    packages = {path.partition("/")[0] for path in wheel.installed}
    required = {canonicalize_name(requirement.name) for requirement in wheel.requirements}
    for group, name, module, attribute, lacks_attribute in wheel.entry_points:
        top = module.partition(".")[0]
        is_a_dependency = top not in packages and canonicalize_name(top) in required
        path = module.replace(".", "/")
        # A folder of data will do, except where a plugin's loader needs the module's code.
        may_be_folder = not attribute and not group.endswith("plugins")
        exists = path in modules or (may_be_folder and path in folders)
        if lacks_attribute:
            problem = f"{module}:{attribute}, which that module does not define"
        elif not attribute and group in ("console_scripts", "gui_scripts"):
            problem = f"{module}, and a script must name a function, as in {module}:main"
        elif not (exists or is_a_dependency):
            problem = f"{module}, which is not in the wheel"
        else:
            continue
        yield Defect(
            "entry-point",
            f"{wheel.dist_info}/entry_points.txt",
            f"points {name} in [{group}] at {problem}",
            "Add what is missing to the wheel, or correct the entry point.",
        )


def parse_entry_points(content: bytes) -> list[EntryPoint]:
    """Parses entry_points.txt. Raises ValueError if it is malformed."""
    entry_points, group = [], ""
    for line in map(str.strip, content.decode().splitlines()):
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1]
        elif group and (entry := _ENTRY.fullmatch(line)):
            entry_points.append(EntryPoint(group, entry[1].strip(), entry[2], entry[3] or ""))
        elif line and not line.startswith(("#", ";")):
            raise ValueError(f"{line!r} is not `name = module:attribute` under a [group]")
    return entry_points


def sources_of(module: str) -> tuple[str, str]:
    path = module.replace(".", "/")
    return f"{path}/__init__.py", f"{path}.py"


def defines(source: bytes, attribute: str) -> bool:
    """Says whether a module's source may define a name. In case of doubt, it says yes."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return True  # It may be written for a newer Python than this one.
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
            case ast.ImportFrom(level=1, module=str(submodule)):
                names.add(submodule.partition(".")[0])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Name(id=name) | ast.Attribute(attr="modules" as name):
                names.add(name)
    ways = {attribute.partition(".")[0], "*", "__getattr__", "globals", "exec", "modules"}
    return not names.isdisjoint(ways)


CHECKS = Checks(order=30, ids=("entry-point",), of_wheel=(check_entry_points,))
