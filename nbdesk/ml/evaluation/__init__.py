"""Accuracy metrics and error estimates."""
