"""Sizes past which input is refused. docs/limits.md states them."""

FEATURES = 1_000_000
CLASSES = 10_000
CATEGORIES = 2_000_000  # of one column
HISTOGRAM_BYTES = 512 << 20  # of one node, in a pass
MODEL_BYTES = 4 << 30  # a model's trees in memory, and its file
