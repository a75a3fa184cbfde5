import numpy as np
import pytest
import torch
from scipy import ndimage

import lecam
from lecam import InputError, vision
from lecam.kernels import Chain
from lecam.vision.augmenting import is_mirror_safe
from lecam.vision.images import Images
from lecam.vision.pixels import as_tensor
from lecam.vision.restoring import fit_restorer


def found(source, target, kernel="auto"):
    return {step.pop("kind"): step for step in lecam.fit_simulator(source, target, kernel).describe()["steps"]}


@pytest.fixture(scope="module")
def sides(scenes):
    return scenes(1000, 0), scenes(1000, 1)[0]


@pytest.mark.parametrize(("blur", "noise"), [(0.5, 0.1), (1.5, 0.02)])
def test_blur_and_noise_are_found_and_nothing_else(sides, camera, blur, noise):
    steps = found(sides[0], camera(sides[1], blur, noise))
    assert list(steps) == ["blur", "noise", "clip", "quantise"]
    assert (steps["blur"]["std"], steps["noise"]["std"]) == pytest.approx((blur, noise), rel=0.05)


def test_no_camera_is_found_where_only_the_classes_shares_differ(sides, scenes):
    assert found(sides[0], scenes(1000, 1, shares=(0.8, 0.1, 0.1))[0]) == {}


def test_large_images_are_fitted_on_patches(scenes, camera):
    steps = found(scenes(100, 0, 96)[0], camera(scenes(100, 1, 96)[0], 1.2, 0.03), "blur+noise")
    assert (steps["blur"]["std"], steps["noise"]["std"]) == pytest.approx((1.2, 0.03), rel=0.05)


def test_tone_is_found(sides):
    steps = found(sides[0], (sides[1] / 255) ** 1.8 * [1.0, 1.0, 0.7], "gamma+colour")
    assert steps["gamma"]["power"] == pytest.approx(1.8, rel=0.05)
    assert steps["colour"]["gains"] == pytest.approx([1, 1, 0.7], abs=0.03)


def test_twelve_bits_in_a_sixteen_bit_file(sides, camera):
    steps = found(sides[0][0].astype(np.uint16) * 16, camera(sides[1], 0.7, 0.05), "blur+noise+contrast+brightness")
    assert (steps["contrast"]["factor"], steps["blur"]["std"], steps["noise"]["std"]) == pytest.approx(
        (16, 0.7, 0.05), rel=0.05
    )


def test_motion_is_found(sides):
    steps = found(sides[0], ndimage.convolve(sides[1] / 255, np.ones((1, 5, 1, 1)) / 5), "blur+motion")
    assert steps["motion_blur"]["length"] == pytest.approx(4.7, abs=0.5)
    assert steps["motion_blur"]["angle"] == pytest.approx(90, abs=3)


def test_a_small_grey_compressed_target(scenes):
    truth = Chain(vision.Grey(), vision.Resize((16, 16)), vision.Noise(0.08), vision.Jpeg(50))
    steps = found(scenes(500, 0, 32), vision.ImageSimulator(truth).sample(scenes(500, 1, 32)[0]))
    assert list(steps) == ["grey", "resize", "noise", "jpeg", "clip", "quantise"]
    assert (steps["noise"]["std"], steps["jpeg"]["quality"]) == pytest.approx((0.08, 50), rel=0.03)


def test_a_coarse_sensor_behind_a_fine_grid(sides):
    truth = Chain(vision.Resize((8, 8)), vision.Noise(0.05), vision.Clip(), vision.Resize((16, 16), "bilinear"))
    simulator = lecam.fit_simulator(sides[0], vision.ImageSimulator(truth).sample(sides[1]), "noise+resize")
    steps = simulator.describe()["steps"]
    assert [step["size"] for step in steps if "size" in step] == [[8, 8], [16, 16]]
    assert steps[1] == {"kind": "noise", "std": pytest.approx(0.05, rel=0.05)}


def test_a_tighter_frame_in_negative():
    def rings(seed, half):
        rng, grid = np.random.default_rng(seed), np.linspace(-half, half, 16, endpoint=False) + half / 16
        centre = rng.normal(0, 0.05, (2, 400, 1, 1))
        return np.exp(-((np.hypot(grid[:, None] - centre[0], grid - centre[1]) - 0.4) ** 2) / 0.02)

    steps = found(rings(0, 1), 1 - rings(1, 1 / 1.5), "zoom+contrast+brightness")
    assert steps["zoom"]["factor"] == pytest.approx([1.5, 1.5], rel=0.1)
    assert steps["contrast"]["factor"] == pytest.approx(
        -1, abs=0.3
    )  # resampling costs contrast, and the fit restores it


def test_bad_choices(sides):
    with pytest.raises(InputError, match="no image kernel 'gain'"):
        found(*sides, "gain+noise")
    with pytest.raises(InputError, match="at least 20 different images"):
        found(sides[0], sides[1][:3].repeat(10, 0))


def test_mirroring_is_allowed_only_for_symmetric_classes(scenes):
    images, labels = scenes(300, 0)
    y, rows = np.unique(labels, return_inverse=True)[1], np.arange(300)
    assert is_mirror_safe(Images(images), y, rows)
    images[y == 2] = (
        images[y == 2] // 2 + 100 * (np.add.outer(rows[:16], rows[:16]) % 6 < 2)[..., None]
    )  # slanted stripes
    assert not is_mirror_safe(Images(images), y, rows)


def test_the_restorer_is_wieners_filter():
    x = 0.5 + 0.1 * torch.randn(200, 1, 32, 32, generator=torch.Generator().manual_seed(1))
    weights = fit_restorer(x, Chain(vision.Noise(0.05)), lambda z: z).weight[0, 0].numpy()
    assert weights == pytest.approx(np.pad([[0.1**2 / (0.1**2 + 0.05**2)]], 3), abs=0.02)


@pytest.mark.parametrize("kind", [vision.ResidualNoise, vision.Diffusion])
def test_expressive_simulators_move_towards_the_target(sides, camera, kind):
    source, target = as_tensor(sides[0][0][:, 4:12, 4:12]), as_tensor(camera(sides[1], 0, 0.1)[:, 4:12, 4:12])
    simulated = kind.fit(source, target, steps=120)(source, torch.Generator().manual_seed(0))
    before, after, wanted = (x.diff(dim=1).diff(dim=2).std().item() for x in (source, simulated, target))
    assert abs(after - wanted) < 0.5 * abs(before - wanted)


def test_noise_is_found_where_the_source_is_clipped_too():
    rng = np.random.default_rng(0)
    source, target = ((rng.random((1000, 8, 8)) + rng.normal(0, std, (1000, 8, 8))).clip(0, 1) for std in (0.03, 0.1))
    steps = lecam.fit_simulator(source, target, "noise").describe()["steps"]
    assert steps[0]["std"] == pytest.approx((0.1**2 - 0.03**2) ** 0.5, rel=0.1)
