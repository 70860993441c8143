"""Fitted pipelines: into a predictor of raw rows, and into MLlib's own objects."""
