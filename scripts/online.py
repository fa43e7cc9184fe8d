"""Run a study of online convex learners. `python scripts/online.py --help` lists them."""

from coinbet.online.cli import main

if __name__ == "__main__":
    main()
