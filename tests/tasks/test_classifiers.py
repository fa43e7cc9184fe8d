"""Kingma and Ba's three models, from the config to a model that is opened again."""

import torch
from omegaconf import OmegaConf

from coinbet.data.images import normalise
from coinbet.runs import load
from coinbet.runs.build import construct
from tests import samples
from tests.commands import REPO, train


def test_the_convnet_has_the_paper_s_layers():
    section = OmegaConf.to_container(OmegaConf.load(REPO / "src/coinbet/conf/model/convnet.yaml"))
    model = construct("model", section | {"image_size": 32}, num_classes=10)
    shapes = [weights.shape for weights in model.parameters() if weights.dim() > 1]
    assert shapes == [(64, 3, 5, 5), (64, 64, 5, 5), (128, 64, 5, 5), (1000, 2048), (10, 1000)]
    assert model(torch.zeros(2, 3, 32, 32)).shape == (2, 10)


def test_a_trained_convnet_names_colours(tiny, tmp_path):
    train(tmp_path, *tiny["convnet"], "optimizer=adagrad", "scale=5", "trainer.max_steps=40")
    model, class_names = load(tmp_path)
    for name, colour in samples.COLOURS.items():
        pixels = torch.tensor(colour, dtype=torch.uint8)[None, :, None, None].expand(1, 3, 9, 9)
        assert class_names[model(normalise(pixels)).argmax()] == name


def test_a_trained_bag_of_words_model_names_topics(tiny, tmp_path):
    result = train(tmp_path, *tiny["words"], "optimizer=cocob", "trainer.max_steps=100")
    assert result["metrics"]["val_top1"] == 1
    model, tokenizer = load(tmp_path)
    for topic, words in samples.TOPICS.items():
        features = torch.zeros(model.in_features)
        features[tokenizer.encode(", ".join(words).upper()).ids] = 1
        assert model.class_names[model(features).argmax()] == topic
