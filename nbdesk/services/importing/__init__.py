"""File import and source removal."""
