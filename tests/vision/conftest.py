"""Small images with known answers."""

import numpy as np
import pytest
from scipy import ndimage

import lecam

NAMES = np.array(["disc", "square", "cross"])


def draw_scenes(count, seed, side=16, shares=(1 / 3,) * 3):
    """A shape of random colour and size on a textured ground, and its name."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, count, p=shares)
    centre, radius = rng.uniform(0.4, 0.6, (2, count, 1, 1)), rng.uniform(0.22, 0.36, (count, 1, 1))
    down, across = np.abs((np.mgrid[:side, :side][:, None] + 0.5) / side - centre) / radius
    box = np.maximum(down, across)
    masks = np.array(
        [np.hypot(down, across) < 1, (box < 1) & (box > 0.5), (box < 1) & (np.minimum(down, across) < 0.3)]
    )
    ground = rng.uniform(0.15, 0.85, (count, 1, 1, 1)) + 0.1 * rng.normal(size=(count, 1, 1, 3))
    texture = ndimage.gaussian_filter(rng.normal(size=(count, side, side, 1)), (0, 0.7, 0.7, 0))
    x = (
        ground
        + 0.1 * texture
        + masks[y, np.arange(count)][..., None] * np.where(ground.mean(3, keepdims=True) < 0.5, 0.4, -0.4)
    )
    return eight_bit(x), NAMES[y]


def eight_bit(x):
    return (x.clip(0, 1) * 255).round().astype(np.uint8)


def poor_camera(images, blur=0.8, noise=0.1, seed=0):
    x = ndimage.gaussian_filter(images / 255, (0, blur, blur, 0))
    return eight_bit(x + noise * np.random.default_rng(seed).normal(size=x.shape))


@pytest.fixture(scope="session")
def scenes():
    return draw_scenes


@pytest.fixture(scope="session")
def camera():
    return poor_camera


@pytest.fixture(scope="session")
def quick():
    """The main job on few images, with the camera given, for tests of everything but the fit and the accuracy."""

    def run(source=None, target=None, **options):
        source = draw_scenes(120, 0) if source is None else source
        target = poor_camera(draw_scenes(60, 1)[0]) if target is None else target
        steps = [{"kind": "blur", "std": 0.8}, {"kind": "noise", "std": 0.1}, {"kind": "clip"}]
        return lecam.transfer(source, target, **{"kernel": {"steps": steps}, "epochs": 1} | options)

    return run
