"""The study behind docs/results: what to run, running it, and what came out."""
