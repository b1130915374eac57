#!/usr/bin/env python3
"""Puts models in FOLDER/NAME.onnx. Those of fixed shapes get an input in FOLDER/NAME.in.npz."""

import argparse
import contextlib
import importlib
import os
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from commands import HERE
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from PIL import Image
from suites import DECODER, MINILM, OPEN_BATCH, OPEN_MINILM
from torchvision.transforms import v2
from transformers import BertConfig, BertModel

TOKENS = 128

Inputs = dict[str, torch.Tensor]
Network = tuple[torch.nn.Module, Inputs, str]  # The string says where the weights come from.


class Encoder(torch.nn.Module):
    """A BERT model that takes and returns plain tensors."""

    def __init__(self, bert: torch.nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        hidden: torch.Tensor = self.bert(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]
        return hidden


def download(name: str, load: Callable[[], torch.nn.Module]) -> torch.nn.Module | None:
    try:
        return load()
    except Exception as error:  # Each layer of the hub's client has its own exception types.
        print(f"{name}: no pretrained weights ({type(error).__name__}); seeding them", file=sys.stderr)
        return None


def seed_weights(model: torch.nn.Module) -> None:
    """Gives every layer a gain near one.

    Training starts from zero or 1e-6 scales, which would hide whole branches from the comparison of outputs.
    """
    for name, parameter in model.named_parameters():
        if parameter.squeeze().ndim > 1:
            parameter.normal_(0, parameter[0].numel() ** -0.5)
        elif name.endswith("bias"):
            parameter.normal_(0, 0.1)
        else:
            parameter.uniform_(0.5, 1.0)


def calibrate_batch_norms(model: torch.nn.Module, batch: torch.Tensor) -> None:
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # A deep random network amplifies rounding errors unless most of its units are active.
            if layer.bias is not None:
                layer.bias += 0.5
            layer.momentum = 1.0
            layer.train()
    model(batch)
    model.eval()


def image_model(name: str, seeded: bool) -> Network:
    pretrained = None if seeded else download(name, lambda: timm.create_model(name, pretrained=True))
    model = (timm.create_model(name) if pretrained is None else pretrained).eval()
    config = timm.data.resolve_model_data_config(model)
    # A photograph, unlike noise, gives a trained network clearly ranked classes.
    photo = Image.open(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    image = timm.data.create_transform(**config)(photo)
    if pretrained is None:
        seed_weights(model)
        crop = v2.RandomResizedCrop(config["input_size"][1:], scale=(0.3, 1.0))
        calibrate_batch_norms(
            model, torch.stack([crop(image) + 0.1 * torch.randn_like(image) for _ in range(8)])
        )
    return model, {"input": image[None]}, "seeded" if pretrained is None else "pretrained"


def text_model(seeded: bool) -> Network:
    def load() -> torch.nn.Module:
        return BertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    bert = None if seeded else download(MINILM, load)
    weights = "seeded" if bert is None else "pretrained"
    if bert is None:
        bert = BertModel(
            BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
        )
        seed_weights(bert)
    # The last tokens are padding, so that an engine that ignores the mask gets a wrong answer.
    mask = (torch.arange(TOKENS) < TOKENS - 8).long()[None]
    ids = torch.randint(1000, 30000, (1, TOKENS)) * mask
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": torch.zeros_like(ids)}
    return Encoder(bert).eval(), inputs, weights


def export(name: str, folder: Path, seeded: bool, torchscript: bool) -> None:
    torch.manual_seed(0)
    network = name.removesuffix(OPEN_BATCH)
    with torch.no_grad():
        model, inputs, weights = text_model(seeded) if network == MINILM else image_model(network, seeded)
    if network != name:
        inputs = {key: torch.cat([value, value]) for key, value in inputs.items()}  # A size of 1 gets fixed.
    # The model appears last and whole, since its presence marks the export as done.
    partial = folder / f"{name}.partial"
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        partial,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes={key: {0: "batch"} for key in inputs} if network != name else None,
        dynamo=not torchscript,
        external_data=False,
        verbose=False,
    )
    proto = onnx.load(partial, format="protobuf")
    proto.metadata_props.add(key="weights", value=weights)
    onnx.save(proto, partial, format="protobuf")
    np.savez(folder / f"{name}.in.npz", **{key: value.numpy() for key, value in inputs.items()})
    partial.rename(folder / f"{name}.onnx")


def fetch_open_minilm(folder: Path) -> None:
    partial = folder / f"{OPEN_MINILM}.partial"
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), partial)
    partial.rename(folder / f"{OPEN_MINILM}.onnx")


def export_decoder(folder: Path) -> None:
    """As the tests of hub models do."""
    os.environ["INGOT_EXPORTS"] = str(folder)
    sys.path.append(str(HERE.parent / "tests" / "hub"))
    exports = importlib.import_module("exports")
    exports.exported(exports.distilgpt2, "dynamo")


OTHERS = {OPEN_MINILM: fetch_open_minilm, DECODER: export_decoder}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "names",
        nargs="+",
        metavar="name",
        help=f"a timm model or {MINILM}, with {OPEN_BATCH} for an open batch size; {' or '.join(OTHERS)}",
    )
    parser.add_argument("--seeded", action="store_true", help="do not ask the hub for pretrained weights")
    parser.add_argument("--torchscript", action="store_true", help="use PyTorch's older exporter")
    args = parser.parse_args()
    for name in args.names:
        network = name.removesuffix(OPEN_BATCH)
        if name not in OTHERS and network != MINILM and not timm.is_model(network):
            parser.error(f"{name} is not a timm model; timm.list_models() gives the names")
    args.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(sys.stderr):
        for name in args.names:
            print(f"exporting {name}")
            if name in OTHERS:
                OTHERS[name](args.folder)
            else:
                export(name, args.folder, args.seeded, args.torchscript)


if __name__ == "__main__":
    main()
