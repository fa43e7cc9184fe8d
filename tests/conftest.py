import os

import pytest

# Set before any library reads them: one thread a test, and nothing beyond this machine.
os.environ.update(
    OMP_NUM_THREADS="1",
    OMP_WAIT_POLICY="PASSIVE",
    TOKENIZERS_PARALLELISM="false",
    GLOO_SOCKET_IFNAME="lo0" if os.uname().sysname == "Darwin" else "lo",
    HF_HUB_OFFLINE="1",
    WANDB_ERROR_REPORTING="false",
)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    os.environ["COINBET_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HF_DATASETS_CACHE"] = str(tmp_path_factory.mktemp("datasets"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """For each task, the overrides of a run that takes about a second."""
    from tests.samples import tiny_experiments

    return tiny_experiments(tmp_path_factory.mktemp("samples"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
