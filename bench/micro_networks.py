"""Seeded int8 networks whose shapes are unlike those of the baseline's models."""

import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from tflite_builder import RELU, RELU6, VALID, Model


def inverted_residuals(model: Model) -> Any:
    x = model.conv(model.input([1, 60, 44, 3]), 12, stride=(2, 2), activation=RELU6)
    for channels, size, stride in [(12, 3, 1), (20, 5, 2), (20, 3, 1), (36, 3, 2), (36, 5, 1)]:
        wide = model.conv(x, 4 * x.shape[3], (1, 1), activation=RELU6)
        wide = model.conv(
            wide, wide.shape[3], (size, size), (stride, stride), activation=RELU6, groups="depthwise"
        )
        y = model.conv(wide, channels, (1, 1))
        x = model.arithmetic("ADD", x, y) if stride == 1 else y
    return model.dense(model.reduce("MEAN", x, [1, 2]), 5)


def odd_resnet(model: Model) -> Any:
    x = model.input([1, 27, 27, 2])
    for channels, stride in [(10, 1), (22, 2), (38, 2)]:
        x = model.conv(x, channels, stride=(stride, stride), activation=RELU)
        x = model.arithmetic("ADD", x, model.conv(model.conv(x, channels, activation=RELU), channels), RELU)
    return model.dense(model.pool("AVERAGE_POOL_2D", x, (7, 7), padding=VALID), 11)


def lenet(model: Model) -> Any:
    x = model.input([1, 28, 28, 1])
    for channels in [6, 16]:
        x = model.pool("MAX_POOL_2D", model.conv(x, channels, (5, 5), padding=VALID, activation=RELU))
    return model.dense(model.dense(model.dense(x, 120, RELU), 84, RELU), 10)


def temporal(model: Model) -> Any:
    x = model.conv(model.input([1, 1, 200, 6]), 24, (1, 7), stride=(1, 2), activation=RELU)
    for channels, dilation in [(24, 1), (32, 2), (48, 4)]:
        x = model.conv(x, channels, (1, 3), dilation=(1, dilation), activation=RELU)
    return model.dense(model.reduce("MEAN", x, [1, 2]), 6)


def perceptron(model: Model) -> Any:
    x = model.input([1, 490])
    for channels in [150, 90, 50]:
        x = model.dense(x, channels, RELU)
    return model.dense(x, 12)


def generate(folder: Path) -> list[Path]:
    """Their scores are an output too, since a softmax hides errors."""
    paths = []
    for seed, network in enumerate([inverted_residuals, odd_resnet, lenet, temporal, perceptron]):
        model = Model(seed)
        scores = network(model)
        model.outputs = [scores, model.softmax(scores)]
        paths.append(folder / f"seeded_{network.__name__}.tflite")
        paths[-1].write_bytes(model.to_bytes())
    return paths
