import io

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from coinbet.data.draws import Selection, mix
from coinbet.data.location import datasets_library
from coinbet.data.photos import Photos
from coinbet.data.thumbnails import Thumbnails
from coinbet.errors import UserError
from tests import samples

both = pytest.mark.parametrize("kind", [Photos, Thumbnails])


def prepared(kind, path, **changes):
    data = kind(path=str(path), **{"image_size": 12, "batch_size": 64, **changes})
    data.plan(seed=0, processes=1)
    return data


def evaluated(data, split="validation"):
    return next(iter(data.evaluation_loader(split, 0, None)))


def views(data, count):
    """Many training views of the first image."""
    selection = Selection("train", np.zeros(count, np.int64), mix(np.arange(count)))
    return data.batch(selection)["images"]


def encoded(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


@pytest.fixture
def folders(tmp_path):
    samples.write_class_folders(tmp_path / "set" / "train")
    samples.write_class_folders(tmp_path / "set" / "val", each=1)
    return tmp_path / "set"


@both
def test_classes_come_from_the_folders_and_labels_match_the_pictures(kind, folders):
    data = prepared(kind, folders)
    assert data.description.vocabulary == ["blue", "green", "red"]
    assert data.description.sizes == {"train": 24, "validation": 3}
    batch = data.batch(next(data.training_passes(range(1), rank=0)))
    assert batch["images"].shape == (64, 3, 12, 12)
    assert (batch["images"].float().mean((2, 3)).argmax(1) == 2 - batch["labels"]).all()


def grey(mode="RGB"):
    return Image.new("RGB", (50, 31), (120, 120, 120)).convert(mode)


@both
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("grey.jpg", encoded(grey("L"), "JPEG")),
        ("cmyk.JPEG", encoded(grey("CMYK"), "JPEG")),
        ("png.JPEG", encoded(grey("RGBA"))),
        ("palette.gif", encoded(grey("L"), "GIF")),
        ("deep.pgm", encoded(Image.fromarray(np.full((9, 7), 120 * 257, np.uint16)), "PPM")),
        ("deep.PNG", encoded(Image.fromarray(np.full((9, 7), 120 * 257, np.uint16)))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_images_give_the_plain_image_s_pixels(kind, folders, name, content):
    for split in ("train", "val"):
        (folders / split / "blue" / f"!{name}").write_bytes(content)
    data = prepared(kind, folders)
    for pixels in (evaluated(data)["images"][0], views(data, 4)):
        assert (pixels.int() - 120).abs().max() <= 2


@both
def test_a_photo_taken_sideways_is_turned_upright(kind, folders):
    pixels = np.zeros((40, 40, 3), np.uint8)
    pixels[:, :20] = 255  # the left half, which this orientation puts on top
    exif = Image.Exif()
    exif[0x0112] = 6
    (folders / "val/blue/!.jpg").write_bytes(encoded(Image.fromarray(pixels), "JPEG", exif=exif))
    image = evaluated(prepared(kind, folders))["images"][0]
    assert image[:, :4].min() > 240 and image[:, -4:].max() < 15


@both
def test_hidden_files_and_litter_change_nothing(kind, folders):
    clean = prepared(kind, folders).description
    (folders / "train/.ipynb_checkpoints").mkdir()
    for name in ("red/._0.png", "red/.DS_Store", "red/Thumbs.db", ".ipynb_checkpoints/0.png"):
        (folders / "train" / name).write_bytes(b"litter")
    (folders / "test" / "images").mkdir(parents=True)  # unlabelled
    samples.picture("red").save(folders / "test/images/0.png")
    assert prepared(kind, folders).description == clean


@both
@pytest.mark.parametrize("keep", [0, 10, 700])
def test_a_corrupt_image_is_named_before_training(kind, folders, keep):
    prepared(kind, folders)
    whole = encoded(samples.picture("red", (64, 64)), "JPEG")
    (folders / "train/red/3.png").write_bytes(whole[:keep])
    with pytest.raises(UserError, match=r"cannot read .*red/3\.png"):
        prepared(kind, folders)


def test_a_validation_class_that_training_lacks_is_refused(folders):
    (folders / "val/red").rename(folders / "val/crimson")
    with pytest.raises(UserError, match="validation has labels that are no training class"):
        prepared(Photos, folders)


def test_validation_keeps_the_training_numbers_when_it_lacks_a_class(folders):
    (folders / "val/blue/0.png").unlink()
    assert evaluated(prepared(Photos, folders))["labels"].tolist() == [1, 2]


@pytest.mark.parametrize("names", [("training_set", "val_set"), ("Train", "seg-Validation")])
def test_split_folders_go_by_the_words_in_their_names(folders, names):
    plain = prepared(Photos, folders).description
    for old, new in zip(("train", "val"), names, strict=True):
        (folders / old).rename(folders / new)
    assert prepared(Photos, folders).description == plain


def test_a_class_called_train_is_a_class(tmp_path):
    root = samples.write_class_folders(tmp_path / "vehicles")
    (root / "red").rename(root / "train")
    description = prepared(Photos, root).description
    assert description.vocabulary == ["blue", "green", "train"]
    assert description.sizes == {"train": 23, "validation": 1}


@pytest.mark.parametrize("nested", [("images/{}", "val/{}"), ("{}/train", "{}/Test")])
def test_held_out_folders_never_become_classes_or_training_data(tmp_path, nested):
    for folder in (tmp_path / name.format(c) for name in nested for c in ("red", "blue")):
        folder.mkdir(parents=True)
        samples.picture("red").save(folder / "0.png")
    with pytest.raises(UserError, match="looks like part of a split"):
        prepared(Photos, tmp_path)


def test_a_flip_of_no_is_not_taken_for_yes(folders):
    with pytest.raises(UserError, match=r"data\.flip is true or false"):
        prepared(Thumbnails, folders, flip="no")


def write_table(file, colours, labels, names=None, column="img"):
    datasets = datasets_library()
    images = [samples.picture(colour) for colour in colours]
    table = datasets.Dataset.from_dict({column: images, "label": labels})
    (table.cast_column("label", datasets.ClassLabel(names=names)) if names else table).to_parquet(
        file
    )


@both
def test_parquet_splits_are_matched_by_class_name_and_an_unlabelled_test_is_left(kind, tmp_path):
    write_table(tmp_path / "train.parquet", ["red", "blue"], [0, 1], ["red", "blue"])
    write_table(tmp_path / "val.parquet", ["blue"], [0], ["blue", "red"])
    write_table(tmp_path / "test.parquet", ["blue"], [-1], ["red", "blue"])
    data = prepared(kind, tmp_path)
    assert data.description.vocabulary == ["red", "blue"]
    assert data.description.sizes == {"train": 2, "validation": 1}
    assert evaluated(data)["labels"].tolist() == [1]


def test_unlabelled_training_rows_are_no_class(tmp_path):
    write_table(tmp_path / "train.parquet", ["red", "blue", "red"], [0, 1, -1])
    with pytest.raises(UserError, match="no training class: -1"):
        prepared(Thumbnails, tmp_path)


def test_a_missing_column_is_named(tmp_path):
    write_table(tmp_path / "train.parquet", ["red", "blue"], ["r", "b"], column="photo")
    with pytest.raises(UserError, match=r"set data\.image_column to one of: photo, label"):
        prepared(Thumbnails, tmp_path)
    assert prepared(Thumbnails, tmp_path, image_column="photo").description.vocabulary == ["b", "r"]


def test_thumbnails_take_every_shift_and_flip(folders):
    plain = views(prepared(Thumbnails, folders), 1)[0]
    padded = torch.nn.functional.pad(plain, (1, 1, 1, 1))
    crops = [padded[:, y : y + 12, x : x + 12] for y in range(3) for x in range(3)]
    expected = {view.numpy().tobytes() for crop in crops for view in (crop, crop.flip(-1))}
    found = views(prepared(Thumbnails, folders, shift=1, flip=True), 400)
    assert {view.numpy().tobytes() for view in found} == expected


@pytest.mark.parametrize("size", [(90, 60), (400, 520), (400, 50)])
def test_photos_get_torchvision_s_imagenet_views(folders, size):
    across, down = np.meshgrid(np.linspace(0, 255, size[0]), np.linspace(0, 255, size[1]))
    ramps = np.stack([across, down, down], -1).astype(np.uint8)
    for split in ("train", "val"):
        Image.fromarray(ramps).save(folders / split / "blue/!.jpg", quality=98)
    image, data = Image.open(folders / "val/blue/!.jpg"), prepared(Photos, folders, image_size=28)

    centre = transforms.Compose(
        [transforms.Resize(32), transforms.CenterCrop(28), transforms.PILToTensor()]
    )
    assert (evaluated(data)["images"][0].int() - centre(image)).abs().max() <= 2

    def shape(pixels):
        """The ramps show where each crop lay: its signed width, its height, and its middle."""
        x, y = pixels[:, 0].float().mean(1), pixels[:, 1].float().mean(2)
        width, height = x[:, -1] - x[:, 0], y[:, -1] - y[:, 0]
        quartiles = torch.tensor([0.25, 0.5, 0.75])
        figures = [width.abs(), height, x.mean(1), y.mean(1)]
        return torch.stack([f.quantile(quartiles) for f in figures]), (width < 0).float().mean()

    torch.manual_seed(0)
    crop = transforms.Compose([transforms.RandomResizedCrop(28), transforms.PILToTensor()])
    expected, _ = shape(torch.stack([crop(image) for _ in range(500)]))
    found, mirrored = shape(views(data, 500))
    assert (found - expected).abs().max() < 13
    assert 0.43 < mirrored < 0.57
    assert views(data, 3).equal(views(data, 3))
