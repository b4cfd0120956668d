"""Rebuilding derived data: features, metadata and the search index."""
