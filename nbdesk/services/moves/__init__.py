"""Moves on an IMAP server, including Keep it clean and folder routing."""
