"""Finds what a cell's build reads besides the commit, and refuses what a release may not hold.

Bazel lists the files that the wheels are made from. Those that git does not track must be named by
the project, or lie outside the sources. A digest of them is saved, so that a change is noticed.
"""

import hashlib
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from jaxlib_builder.bazel.options import OptionSet
from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.reports import read_build_events
from jaxlib_builder.bazel.startup import named_rc_files, rc_files_read
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.pipeline.build import ConfiguredBazel
from jaxlib_builder.plan import Plan
from jaxlib_builder.project.listing import all_files, some_of, tracked_files
from jaxlib_builder.project.mentions import is_bazel_file, spelled_out
from jaxlib_builder.release.product import Product
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.system.files import sha256_of, write_private
from jaxlib_builder.wheels.public_options import public_bazel_options

# This file stays in the cell's folder in the cache, since it holds paths of this machine.
_NOTES = "reads.json"
_CHANGES_THE_CODE = re.compile(
    r"--(copt|conlyopt|cxxopt|linkopt|per_file_copt|define|features|compilation_mode"
    r"|override_repository|override_module)(=|$)|-c$|--(no)?(//|@)"
)
_SETS_A_VARIABLE = re.compile(r"--(?:host_action|action|repo)_env=([^=]*)(=?)")
_PATH_OF_TARGET = (
    '"//" + "/".join([target.label.workspace_root or ".", target.label.package, target.label.name])'
)


class BuildInputs:
    """The files and options that one cell reads. `trees` are the workspace, then any local XLA."""

    def __init__(
        self,
        product: Product,
        trees: Sequence[SourceTree],
        plan: Plan,
        settings: Settings,
        host: Host,
    ) -> None:
        self._product, self._plan, self._host = product, plan, host
        self._root = product.workspace.root
        self._roots = [tree.root for tree in trees if tree.commit]
        toolkits = (settings.clang_path, settings.cuda_path, plan.rocm and plan.rocm.path)
        self._toolkits = [path.resolve() for path in toolkits if path]
        self._outside: set[Path] = set()

    def refuse_before_bazel(self) -> None:
        """Refuses what can be seen without Bazel: files for the sdist, Bazel files and options."""
        self._sdist_extras  # noqa: B018 (Listing the sdist's files checks them.)
        for root, tracked in self._tracked.items():
            names = filter(is_bazel_file, spelled_out(root, tracked))
            self._refuse_uncommitted([root / name for name in names if (root / name).is_file()])
        self._refuse_private_options()

    def check_sources(self, bazel: ConfiguredBazel) -> None:
        """Has Bazel list the files that the wheels are made from, and refuses uncommitted ones."""
        sources = set(self._sources(bazel, "{all}"))
        # This tool's wheel rule skips a package's ignored files, so only other rules can read them.
        uncommitted = filter(self._is_uncommitted, sources)
        ignored = set(filter(self._product.is_ignored_package_file, uncommitted))
        if ignored and self._plan.rules:
            other_rules = 'deps(kind(" rule", {all}) except kind(kernel_wheel, {all}), 1)'
            sources -= ignored - set(self._sources(bazel, other_rules))
        self._refuse_uncommitted(sources)
        outside = {path for path in sources if not self._is_in_the_sources(path)}
        # A folder's time changes with its entries, which a glob may have listed.
        self._outside = outside | {path.parent for path in outside} | set(self._plan.bases)
        self._digest_before = self._digest(self._outside)

    def save_digest(self, folder: Path) -> None:
        notes = {"outside": sorted(map(str, self._outside)), "digest": self._digest_before}
        write_private(folder / _NOTES, json.dumps(notes))

    def matches_saved_digest(self, folder: Path) -> bool:
        with suppress(OSError, KeyError, TypeError, ValueError):
            notes = json.loads((folder / _NOTES).read_bytes())
            return bool(notes["digest"] == self._digest(list(map(Path, notes["outside"]))))
        return False

    @cached_property
    def _tracked(self) -> dict[Path, frozenset[str]]:
        return {root: tracked_files(root) or frozenset() for root in self._roots}

    @cached_property
    def _sdist_extras(self) -> set[Path]:
        """Returns the files that a kernel project's sdist holds and git does not track."""
        sources = self._product.sdist_sources()
        tracked = self._tracked.get(self._root, frozenset())
        return {p.resolve() for name, p in sources.items() if name not in tracked or p.is_symlink()}

    def _is_in_the_sources(self, path: Path) -> bool:
        is_in_toolkit = any(map(path.is_relative_to, self._toolkits))
        return not is_in_toolkit and any(map(path.is_relative_to, self._roots))

    def _is_committed(self, path: Path) -> bool:
        places = self._tracked.items()
        is_tracked = any(os.path.relpath(path, root) in tracked for root, tracked in places)
        return is_tracked or path in self._sdist_extras

    def _is_uncommitted(self, path: Path) -> bool:
        return self._is_in_the_sources(path) and not self._is_committed(path)

    def _refuse_uncommitted(self, paths: Collection[Path]) -> None:
        if names := sorted(
            os.path.relpath(p, self._root) for p in paths if self._is_uncommitted(p)
        ):
            can_name = bool(self._product.project)
            raise RefusedError(
                f"The build reads {some_of(names)}, which git does not track.",
                f"Commit what is to be published{', or name it in sdist.include' * can_name}. "
                "Move the rest away.",
            )

    def _sources(self, bazel: ConfiguredBazel, targets: str) -> Iterator[Path]:
        """Yields the real paths of source files, except those that this tool or Bazel fetched."""
        for command in self._plan.commands:
            every = "deps(set({}))".format(" ".join(f'"{each}"' for each in command.targets))
            with tempfile.TemporaryDirectory() as scratch:
                events = Path(scratch, "events.json")
                arguments = [
                    *(*self._plan.launcher, "cquery", *command.options),
                    *("--remote_cache=", "--remote_executor=", f"--build_event_json_file={events}"),
                    *("--output=starlark", f"--starlark:expr={_PATH_OF_TARGET}"),
                    f'kind("source file", {targets.format(all=every)})',
                ]
                variables = {**bazel.variables, **command.environment}
                lines = bazel.runner.labels_from(arguments, variables)
                output_base = read_build_events(events).execution_root.parent.parent
            # `install` links to the folder into which Bazel has unpacked itself.
            ours = (output_base, output_base / "install", self._host.cache_dir)
            fetched = [folder.resolve() for folder in ours]
            for name in (line.removeprefix("//").replace("//", "/") for line in lines):
                top = self._plan.bazel_workspace if name.startswith("./") else output_base
                files = _real_files(top, name)
                yield from (path for path in files if not any(map(path.is_relative_to, fetched)))

    def _rc_options(self, *, only_committed: bool = False) -> list[str]:
        """Returns the options that rc files add to the plan's own."""
        plan, root = self._plan, self._plan.bazel_workspace
        named = {(root / name).resolve() for name in named_rc_files(plan.launcher)}

        def skips(path: Path) -> bool:
            is_the_rules = (path.parent / "toolchains" / "defs.bzl").is_file()
            is_known = path in named or (is_the_rules and path.name == ".bazelrc")
            return only_committed and not (is_known or self._is_committed(path))

        names = rc_files_read(plan.launcher, self._host.environment)
        files = RcFiles(root, *names, ours=OptionSet(), skips=skips)
        return files.in_effect([o for o in plan.options.shared if o.startswith("--config=")])

    def _refuse_private_options(self) -> None:
        if self._root not in self._roots:
            return
        private = Counter(self._rc_options()) - Counter(self._rc_options(only_committed=True))
        if found := public_bazel_options(filter(_CHANGES_THE_CODE.match, private)):
            raise RefusedError(
                f"An rc file that git does not track would change the wheels: {some_of(found)}.",
                "Look in ~/.bazelrc and in the files that .bazelrc imports. Commit the options, "
                "move them to bazel_options, or take them out.",
            )

    def _digest(self, outside: Collection[Path]) -> str:
        options = self._rc_options()
        options += filter(_SETS_A_VARIABLE.match, self._plan.options.shared)
        settings = filter(None, map(_SETS_A_VARIABLE.match, options))
        inherited = [self._host.environment.get(each[1]) for each in settings if not each[2]]
        named = [
            (str(path), sha256_of(path)) for path in sorted(self._sdist_extras) if path.is_file()
        ]
        stamps = [_size_and_times(path) for path in sorted(outside)]
        return hashlib.sha256(ascii([options, inherited, named, stamps]).encode()).hexdigest()


def _real_files(top: Path, name: str) -> list[Path]:
    if not os.path.lexists(top / name):
        with suppress(UnicodeError):  # Bazel may print one Latin-1 character for each byte.
            name = os.fsdecode(name.encode("latin-1"))
    path = top / name
    paths = [path / each for each in all_files(path)] if path.is_dir() else [path]
    return [each.resolve() for each in paths if each.is_file()]


def _size_and_times(path: Path) -> tuple[int, int, int]:
    """Returns a cheap stand-in for a file's contents, since a toolkit has gigabytes of them."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
