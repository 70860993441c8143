"""How well a model predicts, and what its columns say."""
