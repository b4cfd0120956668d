"""End-to-end check of the stand-alone app: import, training and restart, by command and in a real window.

    python -m tests.systems.check_app COMMAND...

COMMAND starts the app with the checkout, or a directory of the same layout, as its working directory. The
window needs Xvfb, xdotool and ImageMagick. Output files and screenshots remain in build/check.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from nbdesk.library.library import Library
from nbdesk.library.parser_pool.pool import MAX_INLINE_MESSAGE_COUNT
from tests.support.mail_builders import generate_message, write_generated_mbox, write_mbox

APP_COMMAND, OUTPUT_DIRECTORY = sys.argv[1:], Path("build/check")
IS_WINDOWS = APP_COMMAND[-1].endswith(".com")
WINDOW_COMMAND = [*APP_COMMAND[:-1], APP_COMMAND[-1].replace(".com", ".exe")]
MESSAGE_COUNT = 3 * MAX_INLINE_MESSAGE_COUNT
"""Enough messages to start parser worker processes."""
SAMPLE_MESSAGE_COUNT = 173
MAIN_WINDOW_PATTERN = "^window .* nbdesk"
# The file dialog opens in the home directory, and Wine has a separate one.
ARCHIVE_DIALOG_PATH = r"Z:\nbdesk\build\check\home\mail.zip" if IS_WINDOWS else "mail.zip"


def run_command(library_name, *arguments, expected_status=0, stdin=b""):
    """Run the app on `library_name`. Return its stdout or, if `expected_status` is not 0, its stderr."""
    command = [*APP_COMMAND, "--library", OUTPUT_DIRECTORY / library_name, *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    assert result.returncode == expected_status and b"unexpected" not in result.stderr, result
    return (result.stderr if expected_status else result.stdout).decode(errors="replace")


def list_messages(library_name, *query):
    """Return the JSON records of the messages that match `query`."""
    return [json.loads(line) for line in run_command(library_name, "list", *query, "--json").splitlines()]


def check_commands():
    """Check import, labelling, training, filtering, export and stemming on the command line."""
    library_name = "commands.nbdesk"
    for path, expected_count in (
        (OUTPUT_DIRECTORY / "mail.mbox", MESSAGE_COUNT),
        ("resources/sample", SAMPLE_MESSAGE_COUNT),
    ):
        assert json.loads(run_command(library_name, "import", path, "--json"))["imported"] == expected_count
    run_command(library_name, "label", "spam", *range(1, 90, 3))
    run_command(library_name, "label", "ham", *range(2, 90, 3))
    run_command(library_name, "train")
    assert "X-Nbdesk: spam" in run_command(library_name, "filter", stdin=generate_message(3 * MESSAGE_COUNT))
    assert len(list_messages(library_name, "label:spam")) == 30
    run_command(library_name, "export", "spam", OUTPUT_DIRECTORY / "spam.mbox")
    assert (OUTPUT_DIRECTORY / "spam.mbox").read_bytes().count(b"\nSubject: Offer") == 30

    with Library(OUTPUT_DIRECTORY / library_name) as library:
        library.update_preferences(lambda preferences: {"model": replace(preferences.model, stem=True)})
    run_command(library_name, "train", "--textbook")
    assert (
        json.loads(run_command(library_name, "classify", "--json", stdin=b"prizes winners casinos"))["score"]
        > 3
    )


def check_child_environment():
    """Check that a password command inherits no bundled library path. The server refuses the connection."""
    environment_path = OUTPUT_DIRECTORY / "environment.txt"
    command = f'{"set" if IS_WINDOWS else "env"} > "{environment_path}" && echo secret'
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        options = "--host", "127.0.0.1", "--port", server.getsockname()[1], "--password-command", command
        assert "127.0.0.1" in run_command(
            "commands.nbdesk", "account", "add", "ann", *options, expected_status=1
        )
    lines = environment_path.read_text(errors="replace").splitlines()
    assert not [line for line in lines if line.startswith(("LD_", "QT_", "QML")) and "_internal" in line]


def wait_until(description, condition):
    """Return the first truthy result of `condition`. After 120 seconds, save a screenshot and exit."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        if time.monotonic() > deadline:
            save_screenshot("failure")
            sys.exit(f"Timed out waiting for {description}. See {OUTPUT_DIRECTORY / 'failure.png'}.")
        time.sleep(0.5)
    return result


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.split()


def focus_window(title_pattern):
    """Wait for a window whose title matches `title_pattern`, and give it the keyboard focus."""
    window_ids = wait_until(
        f"the window “{title_pattern}”",
        lambda: run_xdotool("search", "--onlyvisible", "--name", title_pattern),
    )
    run_xdotool("windowfocus", "--sync", window_ids[-1])
    time.sleep(2)  # Another process cannot detect when a window accepts key events.


def save_screenshot(name):
    subprocess.run(["import", "-window", "root", OUTPUT_DIRECTORY / f"{name}.png"], check=True)


@contextmanager
def open_window(library_name):
    """Open the app's window on `library_name`. On exit, quit it and assert status 0."""
    with subprocess.Popen(
        [*WINDOW_COMMAND, "--library", OUTPUT_DIRECTORY / library_name], start_new_session=True
    ) as process:
        try:
            focus_window(MAIN_WINDOW_PATTERN)
            yield
            run_xdotool("key", "ctrl+q")
            assert process.wait(120) == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 9)


def label_message(library_name, key, label):
    """Press `key` in Review, and wait until a message has `label`."""
    run_xdotool("key", "ctrl+1")
    time.sleep(3)
    run_xdotool("key", key)
    wait_until("the label", lambda: list_messages(library_name, f"label:{label}"))
    save_screenshot(f"labelled-{label}")


def check_window():
    """Check import, training and labelling in the window, and that labels survive a restart."""
    library_name = "window.nbdesk"
    write_mbox(OUTPUT_DIRECTORY / "mail" / "Junk", map(generate_message, range(0, MESSAGE_COUNT, 3)))
    write_mbox(
        OUTPUT_DIRECTORY / "mail" / "Inbox",
        (generate_message(index) for index in range(MESSAGE_COUNT) if index % 3),
    )
    shutil.make_archive(OUTPUT_DIRECTORY / "home" / "mail", "zip", OUTPUT_DIRECTORY / "mail")
    with open_window(library_name):
        run_xdotool("key", "ctrl+i")
        focus_window("Import mail files")
        run_xdotool("type", ARCHIVE_DIALOG_PATH)
        run_xdotool("key", "Return")
        focus_window("^Import.*zip")
        run_xdotool("key", "Return")
        # The filter never trains, so its verdict comes from the model that the window saved.
        wait_until(
            "training",
            lambda: (
                "X-Nbdesk: spam"
                in run_command(library_name, "filter", stdin=generate_message(3 * MESSAGE_COUNT))
            ),
        )
        wait_until("the import", lambda: len(list_messages(library_name)) == MESSAGE_COUNT)
        focus_window(MAIN_WINDOW_PATTERN)
        save_screenshot("imported")
        label_message(library_name, "s", "spam")
    with open_window(library_name):
        assert len(list_messages(library_name, "label:spam")) == 1
        label_message(library_name, "h", "ham")


@contextmanager
def start_display():
    """Run Xvfb, and set DISPLAY to it."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            yield
        finally:
            server.terminate()


if __name__ == "__main__":
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    (home_directory := (OUTPUT_DIRECTORY / "home").resolve()).mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("XDG_", "QT_", "WAYLAND_"))]:
        del os.environ[name]
    os.environ["HOME"] = str(home_directory)
    write_generated_mbox(OUTPUT_DIRECTORY / "mail.mbox", MESSAGE_COUNT)
    with start_display():
        check_commands()
        check_child_environment()
        check_window()
    print("The app imported, trained and restarted, by command and in its window.")
