"""Our shortcuts change no mathematics: losses and gradients are those of the libraries' models."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import BertForPreTraining, GPT2Config, GPT2LMHeadModel

from coinbet.data.sentence_pairs import SentencePairs
from coinbet.models.bert import bert
from coinbet.models.layers import Dropout
from coinbet.models.resnet import SmallResNet
from coinbet.models.transformer import TransformerLM
from coinbet.tasks import vocabulary_loss
from coinbet.tasks.bert_pretraining import BertPretraining
from coinbet.tasks.image_classification import ImageClassification
from coinbet.tasks.language_model import LanguageModel
from tests import samples

devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
GPT2_NAMES = {
    "embedding": "wte",
    "positions": "wpe",
    "blocks": "h",
    "attention_norm": "ln_1",
    "attention_in": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "mlp_norm": "ln_2",
    "mlp_in": "mlp.c_fc",
    "mlp_out": "mlp.c_proj",
    "norm": "ln_f",
}


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(vocabulary_loss, "_CPU_LOGITS_AT_ONCE", 1)
    monkeypatch.setattr(vocabulary_loss, "_GPU_LOGITS_AT_ONCE", 1)


def stirred(model, device="cpu"):
    """With weights large enough, and biases non-zero, for every part to matter."""
    for weights in model.parameters():
        weights.data += 0.2 * torch.randn_like(weights)
    return model.to(device, torch.float64)


@devices
def test_the_language_model_is_gpt2(device):
    ours = stirred(TransformerLM(50, seq_len=9, layers=2, width=12, heads=3), device)
    config = GPT2Config(
        vocab_size=50, n_positions=9, n_embd=12, n_layer=2, n_head=3, activation_function="gelu",
        bos_token_id=0, eos_token_id=0,
    )  # fmt: skip
    theirs = GPT2LMHeadModel(config).to(device, torch.float64).eval()
    twins = []
    for name, weights in ours.named_parameters():
        twin = theirs.transformer.get_parameter(
            ".".join(GPT2_NAMES.get(p, p) for p in name.split("."))
        )
        turn = torch.t if name.startswith("blocks") else torch.clone  # GPT-2 stores them turned
        twin.data.copy_(turn(weights.data))
        twins.append((weights, twin, turn))
    tokens, targets = torch.randint(50, (2, 5, 9), device=device)
    targets[-1, 4:] = -100

    loss = LanguageModel(ours, None, None).loss({"tokens": tokens, "targets": targets, "words": 1})
    expected = functional.cross_entropy(theirs(tokens).logits.flatten(0, 1), targets.flatten())
    (loss + expected).backward()
    torch.testing.assert_close(loss, expected)
    for weights, twin, turn in twins:
        torch.testing.assert_close(turn(weights.grad), twin.grad)


@devices
@pytest.mark.parametrize("training", [True, False])
def test_no_position_sees_its_future(device, training):
    model = stirred(TransformerLM(50, 9, layers=2, width=12, heads=3, dropout=0.1), device)
    model.train(training)
    tokens = torch.randint(50, (3, 9), device=device)

    def logits(tokens):
        torch.manual_seed(1)
        return model(tokens)

    for place in range(9):
        changed = tokens.clone()
        changed[:, place] = (changed[:, place] + 1) % 50
        moved = (logits(changed) != logits(tokens)).any(-1)
        assert not moved[:, :place].any() and moved[:, place:].any(0).all()


def bert_and_data(tmp_path, device="cpu", **batching):
    file = samples.write_documents(tmp_path / "text.txt", samples.documents())
    data = SentencePairs(
        path=str(file), seq_len=30, tokenizer="words", vocab_size=99, batch_size=12, **batching
    )
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    model = stirred(bert(**data.plan(0, 1).model_arguments, **sizes), device).eval()
    return BertPretraining(model, None, None), data


@devices
def test_bert_matches_bert_for_pretraining(tmp_path, device):
    task, data = bert_and_data(tmp_path, device)
    theirs = BertForPreTraining(copy.deepcopy(task.model.config)).to(device, torch.float64).eval()
    theirs.load_state_dict(task.model.state_dict())
    batch = {
        k: v.to(device) for k, v in data.batch(next(data.training_passes(range(1), 0))).items()
    }
    assert not batch["attention_mask"].all() and (batch["masked_labels"] < 0).any()
    labels = torch.full_like(batch["input_ids"], -100)
    labels.scatter_(1, batch["masked_positions"], batch["masked_labels"])
    names = ("input_ids", "token_type_ids", "attention_mask", "next_sentence_label")

    loss, expected = task.loss(batch), theirs(**{n: batch[n] for n in names}, labels=labels).loss
    (loss + expected).backward()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(task.metrics(task.totals(batch))["loss"], expected)
    for name, weights in task.model.named_parameters():
        torch.testing.assert_close(weights.grad, theirs.get_parameter(name).grad)


def test_bert_s_passes_add_up_to_the_global_batch(tmp_path):
    task, whole = bert_and_data(tmp_path)
    _, split = bert_and_data(tmp_path, device_batch_size=3)

    def mean_loss(data):
        return torch.stack(
            [task.loss(data.batch(p)) for p in data.training_passes(range(1), 0)]
        ).mean()

    torch.testing.assert_close(mean_loss(split), mean_loss(whole), rtol=1e-6, atol=0)


@devices
@pytest.mark.parametrize(
    ("dtype", "fused"), [(torch.bfloat16, False), (torch.bfloat16, True), (torch.float16, False)]
)
def test_the_vocabulary_loss_holds_in_half_precision(device, dtype, fused):
    head, loss_function = nn.Linear(16, 700, device=device), vocabulary_loss.VocabularyLoss()
    features = (3 * torch.randn(90, 16, device=device)).requires_grad_()
    targets = torch.randint(700, (90,), device=device)
    if fused:
        loss_function.fuse()
    with torch.autocast(device, dtype):
        loss = loss_function(features, head, targets)
        expected = functional.cross_entropy(head(features), targets, reduction="sum")
    assert loss.item() == pytest.approx(expected.item(), rel=1e-3)
    inputs = [features, head.weight, head.bias]
    for found, wanted in zip(
        *(torch.autograd.grad(y, inputs) for y in (loss, expected)), strict=True
    ):
        assert (found - wanted).norm() < 0.01 * wanted.norm()


def test_the_language_model_never_holds_all_logits():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor):
                self.size = max(self.size, result.numel())
            return result

    task, tokens = (
        LanguageModel(TransformerLM(1000, 16, 1, 8, 1), None, None),
        torch.randint(1000, (8, 16)),
    )
    with Largest() as largest:
        task.loss({"tokens": tokens, "targets": tokens, "words": 1}).backward()
    assert largest.size <= 8 * 16 * 1000 / 10


def test_perplexity_per_word_spreads_the_same_loss_over_words():
    totals = {"loss": torch.tensor(12.0), "tokens": torch.tensor(6), "words": torch.tensor(4)}
    metrics = LanguageModel(nn.Identity(), None, None).metrics(totals)
    assert metrics == pytest.approx(
        {"loss": 2, "perplexity": math.e**2, "word_perplexity": math.e**3}
    )


def test_top1_and_top5():
    task = ImageClassification(nn.Identity(), None, None)
    logits, labels = torch.arange(7.0).repeat(4, 1), torch.tensor([6, 5, 2, 1])
    metrics = task.metrics(task.totals({"images": logits, "labels": labels}))
    loss = functional.cross_entropy(logits, labels).item()
    assert metrics == pytest.approx({"loss": loss, "top1": 0.25, "top5": 0.75})


def test_a_user_s_model_may_call_view():
    class Flattening(nn.Conv2d):
        def forward(self, images):
            return super().forward(images).view(len(images), -1)

    task = ImageClassification(Flattening(3, 2, 1), None, None)
    task.configure_model()
    images = torch.zeros(4, 2, 2, 3).permute(0, 3, 1, 2)  # as the data modules lay them out
    assert task.loss({"images": images, "labels": torch.arange(4)}).isfinite()


@pytest.mark.parametrize("width", [2, 4, 7, 8, 15, 16, 20])
def test_a_resnet_of_any_width_has_the_gradients_of_the_plain_layout(width):
    torch.manual_seed(0)
    model = SmallResNet(3, width=width)
    plain = copy.deepcopy(model).double()
    images, labels = torch.randn(8, 8, 8, 3).permute(0, 3, 1, 2), torch.arange(8) % 3
    functional.cross_entropy(plain(images.double().contiguous()), labels).backward()
    task = ImageClassification(model, None, None)
    task.configure_model()
    task.loss({"images": images, "labels": labels}).backward()
    assert task.channels_last == (width >= 16)
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad.float(), rtol=1e-3, atol=1e-4)


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    dropout, ones = Dropout(0.1), torch.ones(333, 601, requires_grad=True)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert first.mean().item() == pytest.approx(1, abs=0.003)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.01, abs=0.001)
    assert torch.autograd.grad(first.sum(), ones)[0].equal(first)
    torch.manual_seed(0)
    assert dropout(ones).equal(first)
    assert dropout.eval()(ones).equal(ones)
