"""Networks with the layers of well-known models. They are narrow, since reading one costs the same at any width."""

import math

import torch
from torch import nn


def _convolution(inputs, outputs, kernel, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.narrow, self.mix = _convolution(inputs, width, 1), _convolution(width, width, 3, stride)
        self.widen, self.relu = _convolution(width, 4 * width, 1), nn.ReLU(inplace=True)
        self.shortcut = _convolution(inputs, 4 * width, 1, stride) if inputs != 4 * width else nn.Identity()

    def forward(self, x):
        return self.relu(self.widen(self.relu(self.mix(self.relu(self.narrow(x))))) + self.shortcut(x))


def resnet50(width=8):
    layers, inputs = [_convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width << stage, 2 if stage and not block else 1))
            inputs = 4 * width << stage
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))
    return network, [torch.zeros(1, 3, 224, 224)]


class EncoderLayer(nn.Module):
    def __init__(self, width, heads=12):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm, self.dropout = nn.LayerNorm(width), nn.LayerNorm(width), nn.Dropout()

    def forward(self, x, bias):
        query, key, value = (
            layer(x).view(x.size(0), x.size(1), self.heads, -1).permute(0, 2, 1, 3)
            for layer in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(-1, -2) / math.sqrt(self.key.in_features / self.heads) + bias
        mixed = (self.dropout(scores.softmax(-1)) @ value).permute(0, 2, 1, 3).contiguous().view(x.size())
        x = self.first_norm(x + self.dropout(self.merge(mixed)))
        return self.second_norm(x + self.dropout(self.feed(x)))


class Bert(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.words, self.positions, self.segments = (nn.Embedding(count, width) for count in (1000, 512, 2))
        self.norm, self.pooler = nn.LayerNorm(width), nn.Linear(width, width)
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(12))

    def forward(self, ids, mask, segments):
        bias = (1.0 - mask[:, None, None, :].to(torch.float32)) * -1e4
        x = self.norm(self.words(ids) + self.segments(segments) + self.positions(torch.arange(ids.size(1))))
        for layer in self.layers:
            x = layer(x, bias)
        return self.pooler(x[:, 0]).tanh()


def bert():
    return Bert(), [torch.ones(1, 128, dtype=torch.int64) for _ in range(3)]


class Ranker(nn.Module):
    """Every input has a tower of its own, and they meet in a deep trunk."""

    def __init__(self, count, width=16):
        super().__init__()
        self.towers = nn.ModuleList(
            nn.Sequential((nn.Linear, nn.Embedding)[index % 2](8, width), nn.LayerNorm(width), nn.ReLU(), nn.Flatten())
            for index in range(count)
        )
        blocks = (nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU()) for _ in range(20))
        self.trunk = nn.Sequential(nn.Linear(count * width, width), *blocks, nn.Linear(width, 1))

    def forward(self, *features):
        return self.trunk(torch.cat([tower(x) for tower, x in zip(self.towers, features, strict=True)], 1))


def ranker(count):
    return Ranker(count), [torch.zeros(1, 1, dtype=torch.int64) if i % 2 else torch.zeros(1, 8) for i in range(count)]
