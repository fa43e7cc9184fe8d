defaults:
  - default

app_name: coinbet-online
template: |
  Run a study of online convex learners. It writes a page with plots, and results.csv.

    python scripts/online.py study=NAME [KEY=VALUE ...]

  Installed, the command is coinbet-online.

  Studies:

    regression        untuned PiSTOL against AdaGrad and SGD at every rate (the default)
    regret            regret curves beside their bounds
    preconditioning   Recursive against AdaGrad on ill-conditioned data; takes minutes
    conversion        six ways to make one model of an online run

  regression and conversion read tables. With none of these keys they take a bundled one:

    data.path=FILE data.target=COLUMN   CSV, TSV or parquet, or a folder of them
    data.openml=[215,344]               download these from openml.org
    data=openml                         download the tutorial's tables

  This study's keys:

  $CONFIG
