"""Selection of the Python modules and data files to bundle, from pyproject.toml and installed metadata."""

import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT_ROOT = Path(__file__).parents[1]
_HOOKED_DISTRIBUTIONS = {"pyside6-essentials", "shiboken6", "numpy", "scipy", "nltk", "sqlalchemy"}
"""Large distributions whose PyInstaller hooks collect only what they load at run time."""
_UNUSED_MODULES = (
    *("readline", "_gdbm", "_dbm"),  # They may link to GPL libraries.
    *("tkinter", "_tkinter", "curses", "_curses", "pydoc_data", "test", "_testcapi"),
    *("_decimal", "_uuid"),  # Their pure-Python fallbacks need no native library.
)


@cache
def _read_declared_requirements() -> list[Requirement]:
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [Requirement(line) for line in project["dependencies"]]


@cache
def resolve_dependencies() -> dict[str, metadata.Distribution]:
    """Return nbdesk's direct and transitive dependencies on this platform, by canonical name."""
    distributions: dict[str, metadata.Distribution] = {}
    visited_extras: set[tuple[str, str]] = set()

    def visit_requirements(requirements: list[Requirement], extra: str) -> None:
        for requirement in requirements:
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                name = canonicalize_name(requirement.name)
                distributions[name] = metadata.distribution(name)
                for key in {(name, extra_name) for extra_name in ("", *requirement.extras)} - visited_extras:
                    visited_extras.add(key)
                    visit_requirements(
                        [Requirement(line) for line in distributions[name].requires or ()], key[1]
                    )

    visit_requirements(_read_declared_requirements(), "")
    return distributions


def _iter_unhooked_files(names: set[str]) -> Iterator[metadata.PackagePath]:
    """Yield the runtime files of the dependencies in `names`, except `_HOOKED_DISTRIBUTIONS`."""
    for name in sorted(names & resolve_dependencies().keys() - _HOOKED_DISTRIBUTIONS):
        for file in resolve_dependencies()[name].files or ():
            if not {"..", "bin", "__pycache__", "tests", "test", "sboms", "__main__.py"} & set(file.parts):
                yield file


def list_hidden_imports() -> list[str]:
    """Return all modules of the unhooked direct dependencies, since PyInstaller misses dynamic imports."""
    files = _iter_unhooked_files(
        {canonicalize_name(requirement.name) for requirement in _read_declared_requirements()}
    )
    return [
        ".".join(file.with_suffix("").parts).removesuffix(".__init__")
        for file in files
        if file.suffix == ".py"
    ]


def list_data_files() -> list[tuple[str, str]]:
    """Return the (source path, destination directory) of each data file or directory."""
    code_suffixes = {
        ".py",
        ".pyi",
        ".pyx",
        ".pxd",
        ".pxi",
        ".c",
        ".h",
        ".so",
        ".pyd",
        ".dll",
        ".dylib",
        ".typed",
    }
    files = [
        file
        for file in _iter_unhooked_files(set(resolve_dependencies()))
        if not code_suffixes & set(file.suffixes)
    ]
    return [
        *((str(file.locate()), str(file.parent)) for file in files),
        (str(PROJECT_ROOT / "resources"), "nbdesk/resources"),
        (str(PROJECT_ROOT / "docs"), "nbdesk/docs"),
    ]


def _find_unused_scipy_modules() -> set[str]:
    """Return the SciPy subpackages that nbdesk never loads. Unused parts of NLTK would bundle them all."""
    import scipy

    source = "".join(file.read_text(encoding="utf-8") for file in (PROJECT_ROOT / "nbdesk").rglob("*.py"))
    imported_modules = {"sys", *re.findall(r"^ *(?:from|import) (scipy[\w.]*)", source, re.MULTILINE)}
    script = f"import {', '.join(imported_modules)}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {f"scipy.{name}" for name in (*scipy.submodules, "sparse.linalg", "sparse.csgraph")} - set(
        loaded_modules
    )


def list_excluded_modules() -> list[str]:
    """Return the modules to exclude: unused ones, and non-dependencies that optional imports would bundle."""
    unrelated_modules = {
        module
        for module, owners in metadata.packages_distributions().items()
        if module.isidentifier()
        and not {"nbdesk", *resolve_dependencies()} & set(map(canonicalize_name, owners))
    }
    return sorted({*_UNUSED_MODULES, *_find_unused_scipy_modules(), *unrelated_modules} - {"__pycache__"})
