"""Handlers for the menu commands: labelling, sources, accounts and sync."""
