"""MLlib beside our estimators, on a user's table."""
