"""Deep learning without tuning a learning rate."""
