"""Loading messages for display and output."""
