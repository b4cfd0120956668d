"""Enums, errors, array types, progress, logging and process tuning, which every layer uses."""
