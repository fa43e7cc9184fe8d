"""Train one run, or a sweep with -m. `python train.py --help` lists the choices."""

from coinbet.runs.cli import main

if __name__ == "__main__":
    main()
