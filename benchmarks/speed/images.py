"""Images: coloured shapes on textured grounds, in folders of PNG files, through a blurry and noisy camera.

The peer is a plain torch script with a network of the same widths, for as many epochs. It is told the camera, and gives
no estimate or report.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from benchmarks.speed.timing import Call, Case, Peer

BLUR, NOISE, EPOCHS = 0.8, 0.08, 1
READ = """
import numpy as np
from pathlib import Path
from PIL import Image
def read(folder):
    return np.stack([np.asarray(Image.open(path)) for path in sorted(Path(folder).rglob("*.png"))])
"""
TORCH = f"""{READ}
import torch
from torch import nn
def tensor(folder):
    return torch.tensor(read(folder)).permute(0, 3, 1, 2) / 255
def block(inputs, width):
    first = [nn.Conv2d(inputs, width, 3, padding=1), nn.MaxPool2d(2), nn.BatchNorm2d(width), nn.GELU()]
    return nn.Sequential(*first, nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.GELU())
head = [nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(192, 3)]
network = nn.Sequential(block(3, 32), block(32, 96), block(96, 192), *head)
@torch.no_grad()
def predict(folder):
    np.savetxt("peer.csv", torch.cat([network.eval()(x).softmax(1) for x in tensor(folder).split(128)]))
"""
TRAIN = f"""{TORCH}
from scipy.ndimage import gaussian_filter
x, y = tensor("good"), torch.tensor([int(path.parent.name) for path in sorted(Path("good").rglob("*.png"))])
optimiser = torch.optim.AdamW(network.parameters())
for _ in range({EPOCHS}):
    for rows in torch.randperm(len(x)).split(32):
        batch, some = x[rows], len(rows) // 3
        blurred = torch.tensor(gaussian_filter(batch[:some].numpy(), (0, 0, {BLUR}, {BLUR})))
        batch[:some] = (blurred + {NOISE} * torch.randn_like(blurred)).clamp(0, 1)
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(batch), y[rows]).backward()
        optimiser.step()
torch.save(network.state_dict(), "peer.pt")
predict("poor")
"""
SIMULATE = f"""{READ}
from scipy.ndimage import gaussian_filter
x = gaussian_filter(read("good") / np.float32(255), (0, {BLUR}, {BLUR}, 0))
x += {NOISE} * np.random.default_rng(0).standard_normal(x.shape, np.float32)
Path("peer").mkdir()
for k, image in enumerate((255 * x.clip(0, 1)).round().astype(np.uint8)):
    Image.fromarray(image).save(f"peer/{{k}}.png")
"""
LOADED = "import lecam; result = lecam.load('out')"


def cases(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    """Write a labelled source and a degraded target, and yield what is timed on them."""
    rng, count, side = np.random.default_rng(seed), 4000 if large else 500, 32
    (source, y), (clean, truth) = _scenes(count, side, rng), _scenes(count, side, rng)
    target = gaussian_filter(clean, (0, BLUR, BLUR, 0)) + NOISE * rng.normal(size=clean.shape)
    _write(folder, source, [f"good/{label}/{k}.png" for k, label in enumerate(y)])
    _write(folder, target, [f"poor/{k}.png" for k in range(count)])
    _write(folder, target[:10], [f"few/{k}.png" for k in range(10)])
    pd.DataFrame({"file": [f"{k}.png" for k in range(200)], "label": truth[:200]}).to_csv(folder / "y.csv", index=False)
    some, both = f"{count:,} images of {side} × {side}", f"{count:,} a side of {side} × {side}, {EPOCHS} epoch"
    new, new_input = ("poor", some) if large else ("few", "10 images")

    yield Case(
        "images: transfer",
        both,
        f"transfer good poor --epochs {EPOCHS} -o out",
        Call("import lecam.api.images", f"lecam.transfer('good', 'poor', epochs={EPOCHS})"),
        Peer("a torch loop, told the camera", TRAIN),
    )
    yield Case(
        "images: predict",
        new_input,
        f"predict out {new} -o predictions.csv",
        Call(LOADED, f"result.predict('{new}')"),
        Peer("Pillow and torch", f"{TORCH}\nnetwork.load_state_dict(torch.load('peer.pt'))\npredict('{new}')"),
    )
    yield Case(
        "images: simulate",
        some,
        "simulate out good -o simulated",
        Call(LOADED, "result.write_simulated('good', 'simulated.npz')"),
        Peer("Pillow and SciPy", SIMULATE),
    )
    yield Case(
        "images: read",
        some,
        python=Call("from lecam.vision import read_images", "read_images('good')"),
        peer=Peer("Pillow", Call(READ, "read('good')")),
    )
    yield Case(
        "images: fit_simulator", some, python=Call("import lecam.api.images", "lecam.fit_simulator('good', 'poor')")
    )
    if not large:
        certify = Call(LOADED, "result.certify('y.csv', random_sample=True)")
        yield Case("images: certify", "200 labels", "certify out y.csv --random-sample", certify)
        yield Case("images: compare", both, f"compare good poor --epochs {EPOCHS}")


def _scenes(count: int, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A disc, a diamond or a bar, anywhere, on a ground with detail at several scales."""
    y, shape = rng.integers(3, size=count), (count, side, side, 3)
    centre, radius = rng.uniform(0.3, 0.7, (2, count, 1, 1)), rng.uniform(0.15, 0.3, (count, 1, 1))
    down, across = np.abs(np.mgrid[:side, :side][:, None] / side - centre) / radius
    inside = np.choose(y[:, None, None], [np.hypot(down, across), down + across, np.maximum(3 * down, across)]) < 1
    ground = sum(0.08 * std * gaussian_filter(rng.normal(size=shape), (0, std, std, 1)) for std in (0.7, 3))
    return ground + np.where(inside[..., None], *rng.uniform(0.15, 0.85, (2, count, 1, 1, 3))), y


def _write(folder: Path, images: np.ndarray, names: list[str]) -> None:
    for image, name in zip((255 * images.clip(0, 1)).round().astype(np.uint8), names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)
