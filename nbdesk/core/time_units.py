"""Conversion factors between units of time."""

DAY_SECONDS = 86_400
