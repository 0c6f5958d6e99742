"""A small random model of each pretrained family, in a folder as its library saves it."""

import json
import string
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from texts import WORDS
from torch import nn

TEXT_FAMILIES = ["bert", "distilbert", "xlm-roberta"]
WIDTH, BLOCKS, POSITIONS = 24, 2, 40
LETTERS = string.ascii_lowercase + ".,?"


def tokenizer_of(family):
    if family == "xlm-roberta":
        words = [word for word in WORDS if word.isalpha() and len(word) > 1]
        pieces = ["▁", *LETTERS, *(f"▁{word}" for word in words), "er", "ing", "▁t", "he"]
        specials = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>")]
        scored = [(piece, -2 - (at * 37 % 101) / 16) for at, piece in enumerate(pieces)]
        return transformers.XLMRobertaTokenizer([*specials, *scored, ("<mask>", 0.0)])
    tokens = dict.fromkeys([*WORDS, *LETTERS, *(f"##{letter}" for letter in LETTERS)])
    kind = transformers.BertTokenizer if family == "bert" else transformers.DistilBertTokenizer
    return kind({token: at for at, token in enumerate(tokens)})


def shaken(module, seed):
    """Zero biases and unit scales would hide a tensor that went to the wrong place."""
    torch.manual_seed(seed)
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point() and tensor.dim() == 1:
            tensor += torch.rand_like(tensor) / 4 - (0 if "running_var" in name else 1 / 8)
    return module


def text_model(family, seed=0, head=transformers.AutoModel):
    tokenizer = tokenizer_of(family)
    inner = {"hidden_dim" if family == "distilbert" else "intermediate_size": 40}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=WIDTH,
        num_hidden_layers=BLOCKS,
        num_attention_heads=3,
        max_position_embeddings=POSITIONS,
        initializer_range=0.2,
        **inner | ({"type_vocab_size": 1} if family == "xlm-roberta" else {}),
    )
    torch.manual_seed(seed)
    folder = Path(family)
    shaken(head.from_config(config), seed).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def convolution(inputs, outputs, size, stride=1, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride, kind):
        super().__init__()
        steps = [(inputs, outputs, 3, stride), (outputs, outputs, 3)]
        if kind != "resnet18":
            groups = 2 if kind.startswith("resnext") else 1
            steps = [(inputs, 4, 1), (4, 4, 3, stride, groups), (4, outputs, 1)]
        self.count = len(steps)
        for at, step in enumerate(steps, 1):
            self.add_module(f"conv{at}", convolution(*step))
            self.add_module(f"bn{at}", nn.BatchNorm2d(step[1]))
        shortcut = [convolution(inputs, outputs, 1, stride)]
        if kind == "resnet50d":
            pool = nn.AvgPool2d(2, 2, ceil_mode=True, count_include_pad=False)
            shortcut = [pool if stride > 1 else nn.Identity(), convolution(inputs, outputs, 1)]
        changes = stride > 1 or inputs != outputs
        self.downsample = nn.Sequential(*[*shortcut, nn.BatchNorm2d(outputs)] if changes else [])

    def forward(self, x):
        y = x
        for at in range(1, self.count + 1):
            y = getattr(self, f"bn{at}")(getattr(self, f"conv{at}")(y.relu() if at > 1 else y))
        return (y + self.downsample(x)).relu()


RESNETS = ["resnet18", "resnet50", "resnet50d", "resnext50_32x4d"]
PIXELS = {"input_size": [3, 70, 70], "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.25, 0.3]}
PIXELS |= {"crop_pct": 0.9, "interpolation": "bicubic"}


class ResNet(nn.Module):
    """It has timm's names and the blocks of one of the RESNETS, but few and narrow ones."""

    def __init__(self, kind, classes=7):
        super().__init__()
        self.conv1 = convolution(3, 6, 7, 2)
        if kind == "resnet50d":
            stem = [convolution(3, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU(), convolution(4, 4, 3)]
            self.conv1 = nn.Sequential(*stem, nn.BatchNorm2d(4), nn.ReLU(), convolution(4, 6, 3))
        self.bn1 = nn.BatchNorm2d(6)
        inputs = 6
        for stage, width in enumerate([6 if kind == "resnet18" else 8, 10, 12, 16]):
            blocks = [Block(inputs, width, 2 if stage else 1, kind)]
            blocks += [Block(width, width, 1, kind)] if stage == 1 else []
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
            inputs = width
        self.fc = nn.Linear(inputs, classes)

    def forward_features(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x))))

    def forward(self, x):
        return self.fc(self.forward_features(x).mean((2, 3)))


def resnet(kind="resnet18", **config):
    """Returns its folder and its module."""
    torch.manual_seed(0)
    module = ResNet(kind)
    for each in module.modules():
        if isinstance(each, nn.Conv2d):
            nn.init.kaiming_normal_(each.weight)
    folder = Path(kind)
    folder.mkdir(exist_ok=True)
    save_file(shaken(module, 0).state_dict(), folder / "model.safetensors")
    settings = {"architecture": kind, "pretrained_cfg": PIXELS}
    (folder / "config.json").write_text(json.dumps(settings | config))
    return folder, module.eval()
