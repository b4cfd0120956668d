"""MIME structure, transfer encodings and composition."""
