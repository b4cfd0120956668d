"""Readers for Outlook's .msg, .pst, .ost and .olm files."""
