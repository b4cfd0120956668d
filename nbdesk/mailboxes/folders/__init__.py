"""Mail folder names, paths and roles."""
