"""The grower, which runs by passes over all blocks and then in memory."""
