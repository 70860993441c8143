"""What evaluation and tuning found, as people read it."""
