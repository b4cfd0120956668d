# The PyInstaller spec file, which `python -m bundle` runs.
import shutil
import subprocess
import sys
from pathlib import Path

from bundle import icons, libraries, modules, notices
from nbdesk import __version__
from nbdesk.gui.dialogs.help_dialog import NOTICES_PATH

project_root, work_directory = Path(SPECPATH).parent, Path(workpath)
analysis = Analysis(
    [str(project_root / "bundle" / "start.py")],
    pathex=[str(project_root)],
    hiddenimports=modules.list_hidden_imports(),
    excludes=modules.list_excluded_modules(),
    datas=modules.list_data_files(),
)
binaries, data_files = libraries.select_required_entries(analysis.binaries, analysis.datas)
# This hook would import NLTK at every start, to find data that nbdesk does not use.
scripts = [script for script in analysis.scripts if script[0] != "pyi_rth_nltk"]

code_entries = (*analysis.pure, *scripts, *binaries)
shipped_files = [Path(source) for _, source, type_code in code_entries if type_code != "SYMLINK"]
notice_file = work_directory / NOTICES_PATH.name
notice_file.write_text(notices.format_notices(shipped_files), encoding="utf-8")
data_files.append((f"nbdesk/resources/{NOTICES_PATH.name}", str(notice_file), "DATA"))

archive, icon = PYZ(analysis.pure), icons.write_icon(project_root / "resources" / "icon.svg", work_directory)


def create_executable(name, console):
    # PyInstaller's isolated configuration leaves UTF-8 mode off unless it is requested.
    options = [("X utf8", None, "OPTION")]
    return EXE(archive, scripts, options, exclude_binaries=True, name=name, console=console, icon=icon, upx=False)


executables = [create_executable("nbdesk", console=False)]
if sys.platform == "win32":
    executables.append(create_executable("console", console=True))
collection = COLLECT(*executables, binaries, data_files, name="nbdesk", upx=False)

app_directory = Path(DISTPATH) / "nbdesk"
if sys.platform == "darwin":
    BUNDLE(collection, name="nbdesk.app", icon=icon, bundle_identifier="nbdesk", version=__version__)
    shutil.rmtree(app_directory)
else:
    shutil.copy(notice_file, app_directory)
if sys.platform == "linux":
    # Some builds of Python are 75% debug symbols.
    python_binaries = [
        *app_directory.glob("_internal/libpython*"),
        *app_directory.glob("_internal/python*/lib-dynload/*.so"),
    ]
    subprocess.run(["strip", "--strip-debug", *python_binaries], check=True)
if sys.platform == "win32":
    # Explorer starts nbdesk.exe, which has no console. A shell prefers nbdesk.com, which has one and blocks.
    (app_directory / "console.exe").rename(app_directory / "nbdesk.com")
