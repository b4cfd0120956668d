"""Parsing of a single message, with no file or network I/O."""
