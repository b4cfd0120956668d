"""Entry point of the stand-alone app and of its worker processes."""

import multiprocessing
import os
import sys

from nbdesk.__main__ import main


def _restore_environment() -> None:
    """Remove the bundle's library paths from the environment of children, such as a password command.

    This process still finds the bundled libraries, and workers set up their environment again.
    """
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    del os.environ["QT_PLUGIN_PATH"], os.environ["QML2_IMPORT_PATH"]
    if sys.platform == "linux":
        del os.environ["LD_LIBRARY_PATH"]
        if (original_path := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
            os.environ["LD_LIBRARY_PATH"] = original_path
    elif sys.platform == "win32":
        import ctypes

        os.add_dll_directory(sys._MEIPASS)
        ctypes.windll.kernel32.SetDllDirectoryW(None)


if __name__ == "__main__":
    _restore_environment()
    multiprocessing.freeze_support()
    sys.exit(main())
