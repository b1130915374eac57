"""Pretrained networks as PyTorch's exporters write them.

Each is kept as NAME.EXPORTER.onnx, with an input in NAME.EXPORTER.in.npz, as bench/run.py takes them.
"""

import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

REASON = "needs bench/requirements.txt; run `make test-hub`"
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)
hub = pytest.importorskip("huggingface_hub", reason=REASON)

FOLDER = Path(os.environ.get("INGOT_EXPORTS", Path(__file__).parents[2] / "build/exports"))
EXPORTERS = ["dynamo", "torchscript"]


def download(repository, *files):
    """Returns the folder with those files."""
    try:
        return Path(hub.snapshot_download(repository, allow_patterns=list(files)))
    except Exception as error:  # Each layer of the hub's client has its own exception types.
        pytest.skip(f"the hub does not serve {repository}: {type(error).__name__}")


def pretrained(kind, repository):
    return kind.from_pretrained(download(repository, "config.json", "model.safetensors")).eval()


class Wrapper(torch.nn.Module):
    """`call(model, *tensors)` as a module that takes and gives plain tensors."""

    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *tensors):
        return self.call(self.model, *tensors)


@dataclass
class Network:
    module: torch.nn.Module
    inputs: dict
    outputs: list
    open_axes: dict = field(default_factory=dict)  # {input: {axis: name}}


def vit():
    model = pretrained(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    module = Wrapper(model, lambda model, image: model(image).logits)
    return Network(module, {"pixel_values": torch.randn(1, 3, 224, 224)}, ["logits"])


def dinov2():
    """At this size it resizes its table of positions."""
    model = pretrained(transformers.Dinov2Model, "facebook/dinov2-small")
    module = Wrapper(model, lambda model, image: model(image)[:2])
    return Network(module, {"pixel_values": torch.randn(1, 3, 224, 224)}, ["hidden", "pooled"])


def detr():
    model = pretrained(transformers.DetrForObjectDetection, "facebook/detr-resnet-50")
    mask = torch.ones(1, 320, 416, dtype=torch.int64)
    mask[..., 380:] = 0
    inputs = {"pixel_values": torch.randn(1, 3, 320, 416), "pixel_mask": mask}
    return Network(Wrapper(model, lambda model, *tensors: model(*tensors)[:2]), inputs, ["logits", "boxes"])


def distilbert():
    model = pretrained(transformers.DistilBertModel, "distilbert/distilbert-base-uncased")
    mask = (torch.arange(64) < torch.tensor([[64], [50]])).long()
    inputs = {"input_ids": torch.randint(1000, 30000, mask.shape) * mask, "attention_mask": mask}
    open_axes = {name: {0: "batch", 1: "tokens"} for name in inputs}
    return Network(Wrapper(model, lambda model, *tensors: model(*tensors)[0]), inputs, ["hidden"], open_axes)


def whisper_encoder():
    model = pretrained(transformers.WhisperModel, "openai/whisper-tiny").encoder
    module = Wrapper(model, lambda model, features: model(features)[0])
    return Network(module, {"input_features": torch.randn(1, 80, 3000) * 0.5}, ["hidden"])


def decode(model, ids, mask, *past):
    cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
    logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
    return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def distilgpt2():
    """Takes new tokens, a mask for all tokens and the cache. Gives the logits and the longer cache."""
    model = pretrained(transformers.GPT2LMHeadModel, "distilbert/distilgpt2")
    parts = [f"{kind}{layer}" for layer in range(model.config.n_layer) for kind in ("key", "value")]
    inputs = {
        "input_ids": torch.randint(50000, (1, 3)),
        "attention_mask": torch.ones(1, 8, dtype=torch.int64),
    }
    inputs |= {f"past_{part}": torch.randn(1, 12, 5, 64) for part in parts}
    open_axes = {"input_ids": {1: "tokens"}, "attention_mask": {1: "total"}}
    open_axes |= {f"past_{part}": {2: "past"} for part in parts}
    return Network(
        Wrapper(model, decode), inputs, ["logits", *(f"present_{part}" for part in parts)], open_axes
    )


def export(network, exporter, path):
    options = {"dynamic_axes": network.open_axes}
    if exporter == "dynamo":
        shapes = tuple(network.open_axes.get(name) for name in network.inputs)
        options = {"dynamic_shapes": (shapes,) if network.open_axes else None, "external_data": False}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.module.eval(),
            tuple(network.inputs.values()),
            path,
            input_names=list(network.inputs),
            output_names=network.outputs,
            dynamo=exporter == "dynamo",
            verbose=False,
            **options,
        )


def exported(make_network, exporter):
    """The model's path, and its input."""
    path = FOLDER / f"{make_network.__name__}.{exporter}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        network = make_network()
        np.savez(path.with_suffix(".in.npz"), **{name: x.numpy() for name, x in network.inputs.items()})
        # The model appears last and whole, since its presence marks the export as done.
        export(network, exporter, path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path, dict(np.load(path.with_suffix(".in.npz")))
