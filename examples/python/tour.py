# %% [markdown]
# # From a model to a prediction
# Run this as a script, or cell by cell from its folder.

# %%
import tempfile
from pathlib import Path

import numpy as np

import ingot

digits = Path(globals().get("__file__", "tour.py")).resolve().parents[1] / "digits"
image = np.load(digits / "sample.npz")["image"]
for row in image[0, 0]:
    print("".join(" .+#"[round(3 * ink)] * 2 for ink in row))

# %% [markdown]
# Compiling needs no options. The package describes its own inputs and outputs.

# %%
package = ingot.compile(digits / "digits.onnx")
model = ingot.load(package, threads=1)
print(model.inputs, "->", model.outputs)

# %%
(probabilities,) = model.run({"image": image})
print(f"It is a {probabilities.argmax()}, with probability {probabilities.max():.3f}")

# %% [markdown]
# Where does the time go? A kernel does the work of several of the model's layers.

# %%
for call in sorted(model.profile({"image": image}), key=lambda call: -call.duration_us):
    print(f"{call.duration_us:8.2f} us  {', '.join(call.layers)}")

# %% [markdown]
# The same model for a Raspberry Pi 5 and for a microcontroller. Neither needs a cross compiler here.

# %%
folder = Path(tempfile.mkdtemp())
ingot.compile(digits / "digits.onnx", target="llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76").save(
    folder / "pi.tar"
)
ingot.compile(digits / "digits.onnx", target="c -mcpu=cortex-m4").save(folder / "cortex-m4.tar")
for path in sorted(folder.iterdir()):
    print(f"{path}: {path.stat().st_size} bytes")
