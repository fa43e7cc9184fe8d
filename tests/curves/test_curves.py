"""Short runs against their recorded losses, so that no change to a result goes unnoticed.

After a change that is meant to move them: make test ARGS='tests/curves --record'
"""

from pathlib import Path

import pandas as pd
import pytest

from tests import samples
from tests.commands import rows, train

RECORDED = Path(__file__).with_name("recorded")
TOLERANCE = 5e-5  # nats: well above rounding, and below the effect of 1% more learning rate
SIDE = 12
COMMON = [
    "trainer.accelerator=cpu",
    "compile=false",
    "trainer.log_every_n_steps=1",
    "trainer.val_check_interval=10",
]


def unresized_images(folder):
    """Resizing rounds to other bytes on a processor without AVX2."""
    samples.write_class_folders(folder / "train", size=(SIDE, SIDE))
    samples.write_class_folders(folder / "val", each=2, size=(SIDE, SIDE))
    return [f"data.path={folder}", f"data.image_size={SIDE}"]


@pytest.mark.parametrize("task", ["image", "language", "bert", "convnet", "pixels", "words"])
@pytest.mark.parametrize("optimizer", ["adam", "recursive"])
def test_a_run_follows_its_recorded_curve(tiny, tmp_path, pytestconfig, task, optimizer):
    data = unresized_images(tmp_path / "data") if task in ("image", "convnet", "pixels") else []
    train(tmp_path / "run", *tiny[task], *data, f"optimizer={optimizer}", *COMMON)
    found = pd.DataFrame(rows(tmp_path / "run")).groupby("step")[["train_loss", "val_loss"]].first()
    file = RECORDED / f"{task}-{optimizer}.csv"
    if pytestconfig.getoption("record", default=False):
        found.to_csv(file, float_format="%.6f")
    recorded = pd.read_csv(file, index_col="step")
    pd.testing.assert_frame_equal(found, recorded, rtol=0, atol=TOLERANCE, obj=file.name)
