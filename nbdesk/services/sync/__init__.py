"""Sync passes over all live sources: running, scheduling and account status."""
