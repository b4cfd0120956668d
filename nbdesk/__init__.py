"""Sort out spam from a few labels, and see why."""

import logging

# Without a handler, warnings of a process that has not configured logging would go to standard error.
logging.getLogger(__name__).addHandler(logging.NullHandler())

__version__ = "0.2.0"
