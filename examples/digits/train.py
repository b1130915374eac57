#!/usr/bin/env python3
"""Trains a small digit classifier, and writes digits.onnx and sample.npz beside this file."""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).resolve().parent
HELD_OUT = 360
EPOCHS = 15
BATCH = 32


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    model = nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(32 * 2 * 2, 10))
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    return nn.Sequential(*model, nn.Softmax(dim=1)).eval()


def export(model: nn.Module, image: torch.Tensor, path: Path) -> None:
    torch.onnx.export(
        model, (image,), path, input_names=["image"], output_names=["probabilities"], external_data=False
    )
    # The exporter notes stack traces, with this machine's paths, on every node.
    proto = onnx.load(path)
    for node in proto.graph.node:
        del node.metadata_props[:]
    onnx.save(proto, path)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    order = torch.randperm(len(digits.images))
    images = torch.tensor(digits.images / 16, dtype=torch.float32)[order, None]
    labels = torch.tensor(digits.target)[order]

    model = train(images[HELD_OUT:], labels[HELD_OUT:])
    right = int((model(images[:HELD_OUT]).argmax(dim=1) == labels[:HELD_OUT]).sum())
    export(model, images[:1], HERE / "digits.onnx")
    np.savez(HERE / "sample.npz", image=images[:1].numpy())
    print(f"{right} of {HELD_OUT} held-out images are right ({right / HELD_OUT:.1%})")
    print(f"the sample is a {labels[0]}")


if __name__ == "__main__":
    main()
