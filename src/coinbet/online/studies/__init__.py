"""The experiments of `coinbet-online`. Each checks its options, runs, and describes its results."""
