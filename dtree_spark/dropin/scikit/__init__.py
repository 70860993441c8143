"""The estimators under scikit-learn's contract."""
