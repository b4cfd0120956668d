"""The PyInstaller build of the stand-alone app: `python -m bundle`."""
