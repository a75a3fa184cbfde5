import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from lecam import InputError, vision
from lecam.kernels import Chain
from lecam.kernels.saving import from_description
from lecam.vision.kernels import KINDS
from lecam.vision.kernels.jpeg import last_quality
from lecam.vision.pixels import as_pixels, as_tensor

EXAMPLES = [
    vision.Blur(0.9),
    vision.MotionBlur(3.3, 30),
    vision.Convolution(np.arange(9).reshape(3, 3) / 36),
    vision.Resize((7, 9)),
    vision.Zoom((1.3, 1.2), (0.02, 0)),
    vision.Brightness(0.1),
    vision.Contrast(0.7),
    vision.AutoExposure(0.5),
    vision.Gamma(1.5),
    vision.Colour((1, 0.9, 0.8), 0.7),
    vision.Grey(),
    vision.Clip(0.2, 0.8),
    vision.Quantise(0.1),
    vision.Noise(0.1),
    vision.ShotNoise(0.1),
    vision.Grain(0.1, 0.7, 0.5),
    vision.Jpeg(60),
]


def apply(kernel, x, seed=0):
    return kernel(x, torch.Generator().manual_seed(seed))


def compressed(images, quality):
    def one(image):
        Image.fromarray(image.squeeze()).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.asarray(Image.open(file)).reshape(image.shape)

    return np.array([one(image) for image in images])


def test_every_kind_has_an_example():
    assert {kernel.kind for kernel in EXAMPLES} == KINDS.keys()


@pytest.mark.parametrize("kernel", EXAMPLES, ids=lambda kernel: kernel.kind)
def test_seeding_saving_and_gradients(kernel, scenes):
    x = as_tensor(scenes(6, 0, side=19)[0]).requires_grad_()
    before, z = x.clone(), apply(kernel, x)
    assert torch.equal(x, before)
    assert torch.allclose(apply(from_description(Chain(kernel).describe(), KINDS), x), z, atol=1e-5)
    for gradient in torch.autograd.grad(z.square().sum(), [x, *kernel.parameters()]):
        assert gradient.isfinite().all() and gradient.any()


@pytest.mark.parametrize(("side", "std"), [(16, 0.5), (16, 5.0), (150, 0.6)])
def test_blur_is_scipys(side, std):
    x = torch.rand(2, 3, side, side + 3, generator=torch.Generator().manual_seed(0))
    assert np.allclose(apply(vision.Blur(std), x).detach(), ndimage.gaussian_filter(x, (0, 0, std, std)), atol=1e-5)


def test_motion_spreads_a_point_along_its_line():
    point = torch.zeros(1, 1, 21, 21).index_put_(tuple(torch.tensor([[0], [0], [10], [10]])), torch.ones(1))
    weights = apply(vision.MotionBlur(12, 30), point).detach().flatten().numpy()
    variances, axes = np.linalg.eigh(np.cov(np.mgrid[:21, :21].reshape(2, -1), aweights=weights, ddof=0))
    assert weights.sum() == pytest.approx(1)
    assert variances[1] - variances[0] == pytest.approx(12**2 / 12, rel=0.01)
    assert np.degrees(np.arctan(-axes[0, 1] / axes[1, 1])) == pytest.approx(30, abs=0.5)


def test_area_resizing_averages_what_it_covers():
    x = torch.arange(3.0).expand(1, 1, 2, 3)
    assert apply(vision.Resize((1, 2)), x).flatten().tolist() == pytest.approx([1 / 3, 5 / 3])


def test_noise_distributions():
    x = torch.full((1000, 3, 16, 16), 0.25)
    assert apply(vision.Noise(0.1), x).std().item() == pytest.approx(0.1, rel=0.01)
    assert apply(vision.ShotNoise(0.1), x).std().item() == pytest.approx(0.05, rel=0.01)
    grain = apply(vision.Grain(0.1, 1.0, 0.6), x).detach()[:, :, 4:-4, 4:-4].numpy()
    assert grain.std() == pytest.approx(0.1, rel=0.03)
    assert np.corrcoef(grain[:, 0].ravel(), grain[:, 1].ravel())[0, 1] == pytest.approx(0.6, abs=0.04)
    assert np.corrcoef(grain[..., 1:].ravel(), grain[..., :-1].ravel())[0, 1] == pytest.approx(np.exp(-1 / 4), abs=0.02)


@pytest.mark.parametrize(("quality", "channels", "side"), [(20, 3, 32), (50, 3, 27), (85, 3, 16), (50, 1, 20)])
def test_jpeg_follows_pillow_and_its_quality_shows(scenes, camera, quality, channels, side):
    images = camera(scenes(60, 0, side)[0])[..., :channels]
    theirs, ours = compressed(images, quality) * 1.0, as_pixels(apply(vision.Jpeg(quality), as_tensor(images)))
    assert np.abs(ours - theirs).mean() < 0.15 * np.abs(images - theirs).mean()
    assert last_quality(as_tensor(theirs.astype(np.uint8))) == quality
    assert last_quality(as_tensor(images)) is None


@pytest.mark.parametrize(
    "step",
    [
        {"kind": "blur", "std": -1},
        {"kind": "noise", "std": {"a": 1}},
        {"kind": "noise", "std": [1, 2]},
        {"kind": "jpeg", "quality": 0},
        {"kind": "resize", "size": [0, 4]},
        {"kind": "convolution", "weights": [[1, 1]]},
        {"kind": "gamma", "power": float("nan")},
    ],
)
def test_bad_settings_name_the_kernel(step):
    with pytest.raises(InputError, match=step["kind"]):
        from_description({"steps": [step]}, KINDS)


def test_a_simulator_is_a_transform_for_every_form_of_image():
    transform = vision.ImageSimulator(Chain(vision.Noise(0.1), vision.Clip()))
    grey = np.full((40, 50, 3), 128, np.uint8)
    assert np.asarray(transform(Image.fromarray(grey))).std() == pytest.approx(25.5, rel=0.05)
    assert transform(grey[..., 0]).shape == (40, 50)
    assert transform(torch.tensor(grey).permute(2, 0, 1)).float().std().item() == pytest.approx(25.5, rel=0.05)
    with torch.random.fork_rng():
        draws = [(torch.manual_seed(seed), transform(torch.full((2, 3, 8, 8), 0.5)))[1] for seed in (0, 0, 1)]
    assert torch.equal(draws[0], draws[1]) and not torch.equal(draws[0], draws[2])
    with pytest.raises(InputError, match="before any normalising"):
        transform(torch.full((3, 8, 8), -2.0))
