"""Mail on disk: discovery, directory walks, readers, writers and folder roles."""
