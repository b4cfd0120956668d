"""The reader for CSV and TSV files."""
