"""The kinds of PyTorch module that people bring. Each function takes its rate of dropout."""

import dataclasses
import runpy
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch_cases import integers, noise

ROWS = 16


@dataclasses.dataclass
class Case:
    module: nn.Module
    x: Any
    y: Any
    loss: Any
    # Makes the optimizer of the module, or of a copy.
    optimizer: Any


def adamw(module):
    return torch.optim.AdamW(module.parameters(), 1e-3, eps=1e-6)


def momentum(module):
    return torch.optim.SGD(module.parameters(), 0.01, 0.9)


def mlp(rate):
    def focal(logits, y):
        surprise = F.cross_entropy(logits, y, reduction="none")
        return ((1 - torch.exp(-surprise)) ** 2 * surprise).mean()

    layers = [nn.Linear(10, 32), nn.BatchNorm1d(32), nn.GELU(), nn.Dropout(rate), nn.Linear(32, 4)]
    return Case(nn.Sequential(*layers), noise(ROWS, 10), integers(4, ROWS), focal, momentum)


class Digits(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
        self.hidden, self.last = nn.Linear(9216, 128), nn.Linear(128, 10)
        self.early, self.late = nn.Dropout(rate), nn.Dropout(2 * rate)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.second(F.relu(self.first(x)))), 2)
        x = F.relu(self.hidden(torch.flatten(self.early(x), 1)))
        return F.log_softmax(self.last(self.late(x)), dim=1)


def digits(rate):
    def optimizer(module):
        return torch.optim.SGD(module.parameters(), 0.01)

    return Case(Digits(rate), noise(ROWS, 1, 28, 28), integers(10, ROWS), F.nll_loss, optimizer)


class Forecaster(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.lstm, self.last = nn.LSTM(3, 16, 2, batch_first=True, dropout=rate), nn.Linear(16, 1)

    def forward(self, x):
        _, (h, _) = self.lstm(x)
        return self.last(h[-1]).squeeze(-1)


def lstm(rate):
    return Case(Forecaster(rate), noise(ROWS, 12, 3), noise(ROWS, seed=1), nn.MSELoss(), adamw)


def padded_ids(below, length):
    """Each row ends in some zeros."""
    lengths = 2 + integers(length - 1, ROWS, 1, seed=2)
    return (1 + integers(below - 1, ROWS, length)) * (torch.arange(length) < lengths)


class Encoder(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.words, self.last = nn.Embedding(50, 16, padding_idx=0), nn.Linear(16, 3)
        self.register_buffer("places", torch.sin(torch.arange(20.0)[:, None] / torch.arange(1, 17)))
        self.blocks = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(16, 4, 32, rate, batch_first=True), 2
        )

    def forward(self, ids, padding):
        x = self.blocks(self.words(ids) + self.places[: ids.size(1)], src_key_padding_mask=padding)
        kept = ~padding[..., None]
        return self.last((x * kept).sum(1) / kept.sum(1))


def encoder(rate):
    ids = padded_ids(50, 9)
    return Case(Encoder(rate), (ids, ids == 0), integers(3, ROWS), nn.CrossEntropyLoss(), adamw)


def bags(rate):
    def optimizer(module):
        return torch.optim.SGD(module.parameters(), 0.5)

    table = nn.EmbeddingBag(500, 8, sparse=True, padding_idx=0)
    module = nn.Sequential(table, nn.Dropout(rate), nn.Linear(8, 1))
    y = integers(2, ROWS, 1).float()
    return Case(module, padded_ids(500, 6), y, nn.BCEWithLogitsLoss(), optimizer)


def bert(rate):
    import transformers

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    rates = {"hidden_dropout_prob": rate, "attention_probs_dropout_prob": rate}
    config = transformers.BertConfig(
        vocab_size=100, intermediate_size=64, num_labels=3, **sizes, **rates
    )
    ids = padded_ids(100, 10)
    x = {"input_ids": ids, "attention_mask": (ids > 0).long(), "token_type_ids": ids % 2}
    return Case(
        transformers.BertForSequenceClassification(config), x, integers(3, ROWS), None, adamw
    )


def gpt2(rate):
    import transformers

    rates = {"resid_pdrop": rate, "embd_pdrop": rate, "attn_pdrop": rate}
    sizes = {"vocab_size": 60, "n_positions": 16, "n_embd": 32, "n_layer": 2, "n_head": 4}
    config = transformers.GPT2Config(**sizes, **rates, bos_token_id=0, eos_token_id=0)
    ids = padded_ids(60, 10)
    x = {"input_ids": ids, "attention_mask": (ids > 0).long()}
    return Case(transformers.GPT2LMHeadModel(config), x, ids.where(ids > 0, -100), None, adamw)


def resnet(rate):
    """It has no dropout."""
    import transformers

    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2], num_labels=5
    )

    def optimizer(module):
        return torch.optim.SGD(module.parameters(), 0.003, 0.9)

    def loss(result, y):
        return F.cross_entropy(result.logits, y)

    # Under seed 0 a ReLU's input is so near to 0 that PyTorch's float32 and float64 part ways.
    torch.manual_seed(1)
    module = transformers.ResNetForImageClassification(config)
    return Case(module, noise(ROWS, 3, 24, 24), integers(5, ROWS), loss, optimizer)


SMALL = {each.__name__: each for each in (mlp, digits, lstm, encoder, bags, bert, gpt2, resnet)}
LARGE = ["clicks", "bert", "resnet"]


def large(shared, name, dropout, rows):
    """One of the benchmark's modules, with the first rows of its data."""
    bench = runpy.run_path(str(shared / "bench" / "large.py"))
    module, loss, own = bench["torch_model"](name)
    for each in module.modules():
        if isinstance(each, nn.Dropout) and not dropout:
            each.p = 0
    inputs, labels = bench["data"](name, 1)
    *x, y = (torch.from_numpy(each[0, :rows]) for each in (*inputs, labels))

    def optimizer(of):
        keys = {
            key: value for key, value in own.defaults.items() if key != "decoupled_weight_decay"
        }
        return type(own)(of.parameters(), **keys)

    return Case(module, tuple(x), y, loss, optimizer)
