"""Incremental reading of watched files."""
