"""The Review queue and its progress."""
