"""Queries, views and sort orders."""
