"""Worker processes that parse messages."""
