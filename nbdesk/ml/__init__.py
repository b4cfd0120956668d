"""Machine learning on arrays. It has no knowledge of mail."""
