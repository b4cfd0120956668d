"""Helpers that run nbdesk as a subprocess."""

import json
import subprocess
import sys


def build_command_line(library_path, *arguments):
    """Return the argument list that runs nbdesk on `library_path` with `arguments`."""
    return [sys.executable, "-m", "nbdesk", "--library", str(library_path), *map(str, arguments)]


def run_nbdesk(library_path, *arguments, expect_failure=False, **options):
    """Run a command and return its standard output or, with `expect_failure`, its one-line error."""
    result = subprocess.run(
        build_command_line(library_path, *arguments),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **options,
    )
    assert bool(result.returncode) == expect_failure, result.stderr
    if expect_failure:
        assert result.stderr.startswith("nbdesk: ") and result.stderr.count("\n") == 1, result.stderr
        assert "unexpected" not in result.stderr
    return result.stderr if expect_failure else result.stdout


def run_nbdesk_json(library_path, *arguments):
    """Run a command with --json, and return the parsed value of each output line."""
    return [json.loads(line) for line in run_nbdesk(library_path, *arguments, "--json").splitlines()]
