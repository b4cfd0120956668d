"""Training, its scheduling and persistence."""
