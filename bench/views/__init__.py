"""What windows and segments cost."""
