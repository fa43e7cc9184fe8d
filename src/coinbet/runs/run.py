"""One job, from its config to its result: skip it, refuse it, or train it."""

import errno
import os
import sys
import traceback
from contextlib import nullcontext, suppress

from coinbet.errors import UserError, first_line
from coinbet.runs.folder import Record, RunFolder
from coinbet.runs.identity import refuse_differences, refuse_other_config
from coinbet.runs.job import Job
from coinbet.runs.summary import result_of


def run(job: Job) -> Record:
    """The job's result. A failure is a result too, with its cause in `error`."""
    folder = RunFolder(job.folder)
    try:
        with folder.claimed() if is_leader() else nullcontext():
            return _run_claimed(job, folder)
    except Exception as error:
        return result_of(job, [], 0, explain(error))


def earlier_result(job: Job) -> Record | None:
    """The result that this very job has left in its folder. Raises if another job was there."""
    folder = RunFolder(job.folder)
    earlier = folder.read(folder.run)
    if earlier is None:
        return None
    refuse_other_config(folder, earlier, job)
    result = folder.ended()
    if result:
        from coinbet.runs.inputs import current_inputs

        refuse_differences(folder, earlier["settings"], current_inputs(job))
    return result


def is_leader() -> bool:
    """SLURM starts a job's processes itself; the first of them keeps the folder."""
    return slurm_processes() == 1 or os.environ["SLURM_PROCID"] == "0"


def slurm_processes() -> int:
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def explain(error: Exception) -> str:
    """One message for what the user can mend. Anything else is a bug, and shows its traceback."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"cannot write {error.filename or 'to the disk'}: {error.strerror}. Any earlier "
            "checkpoint is whole: free some space, and run again with the same folder."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    traceback.print_exception(error)
    return f"{type(error).__name__}: {first_line(error)}"


def _run_claimed(job: Job, folder: RunFolder) -> Record:
    folder.refuse_foreign_files()
    try:
        job.check()
        if result := earlier_result(job):
            print(f"{folder.path} holds this run's result already.", file=sys.stderr)
            return result
        from coinbet.runs.training import Training  # late: bad configs do not wait for imports

        training = Training(job, folder)
    except Exception as error:
        result = result_of(job, [], 0, explain(error))
        if not folder.run.exists():  # else the folder is another run's, or an earlier start's
            _keep_failure(folder, result)
        return result
    with training.mirrored() if is_leader() else nullcontext():
        try:
            training.fit()
            result = result_of(job, folder.rows(), training.first_step)
            if is_leader():
                folder.write(folder.result, result)
                training.tidy_up()
        except Exception as error:
            result = result_of(job, folder.rows(), training.first_step, explain(error))
            _keep_failure(folder, result)
    return result


def _keep_failure(folder: RunFolder, result: Record) -> None:
    if is_leader():
        with suppress(OSError):  # the disk may be what failed
            folder.write(folder.result, result)
