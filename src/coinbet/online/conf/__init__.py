"""The Hydra configs of `coinbet-online`."""
