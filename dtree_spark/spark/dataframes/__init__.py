"""Moves a DataFrame's rows to Python's tasks, for training and for scoring."""
