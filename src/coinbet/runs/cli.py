"""The command `coinbet-train`, which `train.py` also runs."""

import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from coinbet.runs.interruption import stopping_cleanly
from coinbet.runs.job import Job
from coinbet.runs.run import run
from coinbet.runs.summary import summary
from coinbet.runs.sweep.names import job_name
from coinbet.runs.sweep.worker import run_sweep_job
from coinbet.runs.usage import usage


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(usage())
        return
    OmegaConf.register_new_resolver("job_name", job_name, replace=True)
    hydra.main("pkg://coinbet.conf", "train", version_base="1.3")(_task)()


def _task(config: DictConfig) -> str | None:
    """In a sweep, returns why the job failed, if it did: exiting would stop the other jobs."""
    launch = HydraConfig.get()
    job = Job.from_hydra(config, launch)
    if launch.mode == RunMode.MULTIRUN:
        return run_sweep_job(job, launch)
    with stopping_cleanly("hydra.run.dir", job.folder):
        result = run(job)
    if result["status"] == "failed":
        sys.exit(f"Error: {result['error']}")
    print(summary(result, job.folder))
    return None
