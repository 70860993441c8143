"""Training rows: where they come from, what each column is for, and which rows a tree draws."""
