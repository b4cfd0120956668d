"""The `nbdesk` entry point: runs a command or, without one, opens the window.

Worker processes import this module again, so slow imports are deferred to `main`.
"""

import logging
import os
import sys

from nbdesk import __version__
from nbdesk.core.log_setup import SafeText, configure_logging
from nbdesk.core.process_tuning import reduce_gc_frequency


def _reopen_closed_streams() -> None:
    """Open the null device for each closed standard stream, so that no file reuses its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


def main() -> int:
    """Parse `sys.argv`, run the command or the window, and return the exit status."""
    _reopen_closed_streams()
    # No computation benefits from BLAS threads, and starting them slows every launch and worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reduce_gc_frequency()
    from nbdesk.cli.arguments import build_parser

    arguments = build_parser().parse_args()
    configure_logging(verbose=arguments.verbose)
    # `filter` runs once per delivery, which would fill the log.
    level = logging.DEBUG if arguments.command == "filter" else logging.INFO
    logging.getLogger("nbdesk").log(
        level,
        "Started: version=%s command=%s",
        SafeText(__version__),
        SafeText(arguments.command or "window"),
    )
    if arguments.command == "filter":
        from nbdesk.cli.filter_command import run_filter

        return run_filter(arguments.library)
    if arguments.command:
        from nbdesk.cli.runner import run_command

        return run_command(arguments)
    from nbdesk.gui.app.startup import run_gui

    return run_gui(arguments.library, arguments.background)


if __name__ == "__main__":
    sys.exit(main())
