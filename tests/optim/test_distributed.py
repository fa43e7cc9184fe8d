"""Two real processes on gloo match one process on the same global batch."""

import datetime
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from tests.optim.helpers import KINDS, flat

STEPS = 8


def make_model():
    torch.manual_seed(0)
    # Seven rows split unevenly, and the last layer's one row leaves a shard empty.
    return nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 1)).double()


def train(model, optimizer, steps, rows=slice(None), spoil=False):
    for step in steps:
        batch = torch.randn(8, 5, generator=torch.Generator().manual_seed(step)).double()[rows]
        optimizer.zero_grad()
        (model(batch) - batch[:, :1]).square().mean().backward()
        if spoil and step == 3:
            grad = next(model.parameters()).grad
            getattr(grad, "to_local", lambda grad=grad: grad)()[0, 0] = torch.nan
        optimizer.step()
    weights = flat(p.full_tensor() if hasattr(p, "full_tensor") else p for p in model.parameters())
    return {"weights": weights, **optimizer.statistics()}


def scenarios(kind, rank, folder):
    rows = slice(4 * rank, 4 * rank + 4)
    mesh = init_device_mesh("cpu", (2,))

    def replicated():
        model = DistributedDataParallel(make_model(), gradient_as_bucket_view=True)
        return model, kind(model.parameters())

    def sharded():
        model = fully_shard(make_model(), mesh=mesh)
        return model, kind(model.parameters())

    results = {"ddp": train(*replicated(), range(STEPS), rows)}
    if kind.name == "Wager":
        with pytest.raises(ValueError, match="sharded parameters"):
            sharded()
        build = replicated
    else:
        build = sharded
        results["fsdp"] = train(*sharded(), range(STEPS), rows)
        results["nan in one shard"] = train(*sharded(), range(STEPS), rows, spoil=rank == 0)
        # One layer sharded and one replicated, which must not be counted twice.
        model = make_model()
        fully_shard(model[0], mesh=mesh)
        results["partly sharded"] = train(model, kind(model.parameters()), range(STEPS))

    model, optimizer = build()
    train(model, optimizer, range(4), rows)
    dcp.save(dict(zip("mo", get_state_dict(model, optimizer), strict=True)), checkpoint_id=folder)
    results["resumed"] = train(*resume(*build(), folder), range(4, STEPS), rows)
    return results


def resume(model, optimizer, folder):
    saved = dict(zip("mo", get_state_dict(model, optimizer), strict=True))
    dcp.load(saved, checkpoint_id=folder)
    set_state_dict(model, optimizer, model_state_dict=saved["m"], optim_state_dict=saved["o"])
    return model, optimizer


def worker(rank, folder: Path):
    timeout = datetime.timedelta(seconds=60)
    store = f"file://{folder}/store"
    dist.init_process_group("gloo", store, timeout, world_size=2, rank=rank)
    results = {name: scenarios(kind, rank, folder / name) for name, kind in KINDS.items()}
    torch.save(results, folder / f"rank{rank}.pt")
    dist.destroy_process_group()


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_two_processes_match_one(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path,), nprocs=2)
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    for name, kind in KINDS.items():
        one, spoilt, whole = make_model(), make_model(), make_model()
        clean = train(one, kind(one.parameters()), range(STEPS))
        expected = dict.fromkeys(first[name], clean)
        if "nan in one shard" in expected:
            hit = train(spoilt, kind(spoilt.parameters()), range(STEPS), spoil=True)
            assert hit["skipped_steps"] == 1
            expected["nan in one shard"] = hit
        torch.testing.assert_close(first[name], expected, rtol=0, atol=1e-9)
        unbroken = first[name].get("fsdp", first[name]["ddp"])
        torch.testing.assert_close(first[name]["resumed"], unbroken, rtol=0, atol=0)

        # The sharded checkpoint also loads into one process.
        resumed = resume(whole, kind(whole.parameters()), tmp_path / name)
        torch.testing.assert_close(train(*resumed, range(4, STEPS)), clean, rtol=0, atol=1e-9)
