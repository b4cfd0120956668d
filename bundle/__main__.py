"""Builds the stand-alone app for this platform, as a directory under dist/."""

import shutil
import sys
import tempfile
from pathlib import Path

import PyInstaller.__main__

DIST_DIRECTORY = (
    Path(__file__).parents[1] / "dist" / {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
)

shutil.rmtree(DIST_DIRECTORY, ignore_errors=True)
with tempfile.TemporaryDirectory() as work_directory:
    spec_path = Path(__file__).with_name("nbdesk.spec")
    PyInstaller.__main__.run(
        [str(spec_path), f"--distpath={DIST_DIRECTORY}", f"--workpath={work_directory}", "--log-level=ERROR"]
    )
print(f"The app is in {DIST_DIRECTORY}")
