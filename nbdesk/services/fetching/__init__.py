"""Downloading the new mail of an IMAP account."""
