"""Immutable records and column tables that storage returns, and that all layers above it share."""
