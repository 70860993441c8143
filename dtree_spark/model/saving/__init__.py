"""The model file: its format, its checks and the migration of older versions."""
