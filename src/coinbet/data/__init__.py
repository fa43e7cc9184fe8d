"""Lightning data modules, and the readers and caches behind them. Knows no model."""
