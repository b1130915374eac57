"""What a call from Python costs beyond one from C++, on a model that does next to nothing."""

import timeit
from functools import partial

import numpy as np
import onnx

import ingot
from ingot import tvmc

SAMPLES = 300
CALLS = 1000


def times_us(size: str, tensors: int) -> tuple[float, float]:
    """The least time of an inference from C++, and from Python."""
    ports = [", ".join(f"float[{size}] {letter}{k}" for k in range(tensors)) for letter in "xy"]
    nodes = " ".join(f"y{k} = Neg(x{k})" for k in range(tensors))
    text = f'<opset_import: ["" : 18]> model ({ports[0]}) => ({ports[1]}) {{ {nodes} }}'
    package = ingot.compile(onnx.parser.parse_model(text))
    inputs = {f"x{k}": np.ones(16, np.float32) for k in range(tensors)}
    native = tvmc.run(package, "cpu", inputs=inputs, benchmark=True, repeat=SAMPLES, number=CALLS, threads=1)
    assert native.times
    python = timeit.repeat(partial(ingot.load(package, threads=1).run, inputs), repeat=SAMPLES, number=CALLS)
    return native.times.min * 1e6, min(python) / CALLS * 1e6


def main() -> None:
    print("| Shapes | Inputs, and outputs | C++ (us) | Python (us) |\n|---|---|---|---|")
    for label, size in (("fixed", "16"), ("open", "n")):
        for tensors in (1, 4):
            native, python = times_us(size, tensors)
            print(f"| {label} | {tensors} | {native:.2f} | {python:.2f} |")


if __name__ == "__main__":
    main()
