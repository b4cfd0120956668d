"""HTML bodies: visible text, cost limits and sanitizing."""
