"""Thunderbird's .msf summaries."""
