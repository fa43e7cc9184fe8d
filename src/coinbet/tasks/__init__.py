"""Lightning modules: a model, its loss and its metrics, for any optimizer."""
