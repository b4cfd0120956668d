"""Warnings about forged senders, deceptive links and disguised executables."""
