"""Entry point for running nbdesk from a checkout; the same as `python -m nbdesk`."""

import sys

from nbdesk.__main__ import main

if __name__ == "__main__":
    sys.exit(main())
