"""What `transform` adds to a table."""
