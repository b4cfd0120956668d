"""Generation of the app's third-party licence notices, from wheel, conda, Debian and Homebrew metadata."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from bundle.modules import PROJECT_ROOT

_LICENCE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
_COMMON_LICENCE_PATTERN = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")
_LINE_WIDTH = 80
_PREFACE = """\
nbdesk comes with the software listed here. Each part is under its own licence. Where there is a \
choice, nbdesk does not take the GPL.

The LGPL libraries are separate files in the app's folder, and you may replace them with builds of your own. \
Their source is unchanged, and is at the addresses given below."""
_QT_NOTICE = """\
Qt and Qt for Python are Copyright (C) The Qt Company Ltd. and other contributors, and are used under the \
GNU Lesser General Public License, version 3, whose text is in this file.
Their source: https://download.qt.io/official_releases/
Qt contains code by others, among them ICU, HarfBuzz, PCRE2, libpng, zlib, MD4C and FreeType. Their notices: \
https://doc.qt.io/qt-6/licenses-used-in-qt.html"""


@dataclass(frozen=True)
class Notice:
    """A shipped component's name, the name of its licence, and the text to reproduce."""

    name: str
    licence: str
    text: str


def _read_distinct_texts(files: Iterable[Path]) -> str:
    texts = (file.read_text(encoding="utf-8", errors="replace").strip() for file in files if file.is_file())
    return "\n\n".join(dict.fromkeys(texts))


def _wrap_lines(text: str) -> str:
    lines = text.splitlines()
    return "\n".join(textwrap.fill(line, _LINE_WIDTH, break_on_hyphens=False) for line in lines)


def is_gpl(licence: str) -> bool:
    """Return whether every alternative in the expression `licence` is the GPL or AGPL, with no exception."""
    choices = re.split(r" OR |; ", licence)
    return all(re.search(r"\bA?GPL", choice) and "exception" not in choice.lower() for choice in choices)


def _describe_rust_crates(files: Iterable[metadata.PackagePath]) -> Iterator[str]:
    """Yield a line for each Rust crate in the software bills of materials among a wheel's `files`."""
    for file in files:
        if file.parent.name == "sboms" and file.suffix == ".json":
            for component in json.loads(file.read_binary()).get("components", ()):
                if (
                    component.get("purl", "").startswith("pkg:cargo/")
                    and component.get("scope") != "excluded"
                ):
                    licences = ", ".join(
                        entry.get("expression", "") for entry in component.get("licenses", ())
                    )
                    authors = f", by {component['author']}" if "author" in component else ""
                    yield f"Contains {component['name']} {component['version']} ({licences}){authors}"


@cache
def _get_wheel_notice(name: str) -> Notice:
    """Return the notice of the distribution `name`. Exit if it is GPL or declares no licence."""
    wheel = metadata.distribution(name)
    wheel_metadata, files = wheel.metadata, wheel.files or []
    classifiers = [line for line in wheel_metadata.get_all("Classifier", []) if line.startswith("License ::")]
    licence = (
        wheel_metadata.get("License-Expression")
        or "; ".join(line.rpartition(":: ")[2] for line in classifiers)
        or wheel_metadata.get("License", "").partition("\n")[0]
    )
    if name.lower().startswith("pyinstaller"):
        licence = "only the start-up code, which its licence exempts from the GPL"
    elif is_gpl(licence):
        sys.exit(f"{name} is under the GPL, and must not be shipped.")
    licence_files = [
        file for file in files if _LICENCE_FILE_PATTERN.search(str(file)) and ".py" not in file.suffix
    ]
    text = _read_distinct_texts(Path(str(file.locate())) for file in licence_files) or wheel_metadata.get(
        "License", ""
    )
    if name.lower().startswith(("pyside6", "shiboken6")):
        text = _wrap_lines(_QT_NOTICE)
    if not (text or licence):
        sys.exit(f"{name} declares no licence.")
    urls = filter(None, (wheel_metadata.get("Home-page"), *wheel_metadata.get_all("Project-URL", [])))
    sections = "\n".join(urls), text, "\n".join(_describe_rust_crates(files))
    return Notice(f"{name} {wheel.version}", licence, "\n\n".join(filter(None, sections)))


@cache
def _get_wheel_names_by_file() -> dict[Path, str]:
    wheel_names: dict[Path, str] = {}
    for wheel in metadata.distributions():
        if wheel.name != "nbdesk":
            wheel_names |= dict.fromkeys((Path(str(file.locate())) for file in wheel.files or ()), wheel.name)
    return wheel_names


def _find_wheel_notice(file: Path) -> Notice | None:
    return _get_wheel_notice(name) if (name := _get_wheel_names_by_file().get(file)) else None


@cache
def _get_conda_notices_by_file() -> dict[str, Notice]:
    notices: dict[str, Notice] = {}
    for record in Path(sys.base_prefix).glob("conda-meta/*.json"):
        package = json.loads(record.read_bytes())
        text = _read_distinct_texts(
            sorted(Path(package["extracted_package_dir"], "info", "licenses").rglob("*"))
        )
        notice = Notice(f"{package['name']} {package['version']}", package["license"], text)
        if package["name"] != "python":
            notices |= {name.rpartition("/")[2].lower(): notice for name in package["files"]}
    return notices


@cache
def _get_debian_packages_by_file() -> dict[str, str]:
    if not shutil.which("dpkg-query"):
        return {}
    lines = subprocess.check_output(["dpkg-query", "--search", "*/lib*.so.*"], text=True).splitlines()
    return {Path(line).name: line.partition(":")[0] for line in lines}


def _find_library_notice(file: Path) -> Notice | None:
    """Return the notice of the native library `file`, or None.

    The lookup is by file name, so a copy that came with Python without a notice gets Debian's.
    """
    if notice := _get_conda_notices_by_file().get(file.name.lower()):
        return notice
    if package := _get_debian_packages_by_file().get(file.name):
        text = _read_distinct_texts([Path("/usr/share/doc", package, "copyright")])
        common_text = _read_distinct_texts(map(Path, _COMMON_LICENCE_PATTERN.findall(text)))
        return Notice(package, "", f"{text}\n\n{common_text}") if text else None
    return None


@cache
def _get_python_notice() -> Notice:
    text = _read_distinct_texts(
        [Path(sysconfig.get_path("stdlib"), "LICENSE.txt"), *Path(sys.base_prefix).glob("LICENSE*")]
    )
    release = sysconfig.get_python_version()
    source_note = f"Its source, and the notices of the code that it includes:\nhttps://docs.python.org/{release}/license.html"
    return Notice(f"Python {sys.version.split()[0]}", "PSF-2.0", f"{source_note}\n\n{text}")


def _find_notice(file: Path) -> Notice | None:
    """Return the notice for `file`, or None if it is part of nbdesk. Exit if its licence is unknown."""
    if notice := _find_wheel_notice(file):
        return notice
    if file.suffix != ".py" and (notice := _find_library_notice(file)):
        return notice
    if file.resolve().is_relative_to(Path(sys.base_prefix).resolve()):
        return _get_python_notice()
    if file.is_relative_to(PROJECT_ROOT) and not file.is_relative_to(sys.prefix):
        return None
    # Homebrew keeps a library's licence in the parent of its lib/ directory.
    install_prefix = file.resolve().parents[1]
    if text := _read_distinct_texts(
        path for path in sorted(install_prefix.iterdir()) if _LICENCE_FILE_PATTERN.match(path.name)
    ):
        return Notice(file.name, "", text)
    sys.exit(f"No licence was found for {file}.")


def format_notices(shipped_files: Iterable[Path]) -> str:
    """Return the text of the notices file for `shipped_files`."""
    distinct_notices = {
        _get_python_notice(),
        *filter(None, map(_find_notice, filter(Path.is_file, shipped_files))),
    }
    notices = sorted(distinct_notices, key=lambda notice: notice.name.lower())
    titles = [f"{notice.name} ({notice.licence})" if notice.licence else notice.name for notice in notices]
    separator = "=" * _LINE_WIDTH
    sections = [
        f"{separator}\n{title}\n{separator}\n\n{notice.text}"
        for title, notice in zip(titles, notices, strict=True)
    ]
    document = "\n\n".join([_wrap_lines(_PREFACE), "\n".join(titles), *sections]) + "\n"
    # Qt's wheels lack the LGPL's text, but libpff's wheel includes it.
    if not re.search(r"GNU LESSER GENERAL PUBLIC LICENSE\s+Version 3", document):
        sys.exit("No notice contains the text of the LGPL v3, which Qt requires.")
    return document
