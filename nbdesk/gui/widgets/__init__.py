"""Reusable widgets, painting and the theme."""
