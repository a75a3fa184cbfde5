import numpy as np
import pytest
import torch
from torch import nn

from lecam import InputError
from lecam.divergences import OBJECTIVES, mmd_squared
from lecam.simulators.matching import match


class Sensor(nn.Module):
    """gain * x + offset + noise, with only the named parts trainable."""

    def __init__(self, columns, *free, std=0.3):
        super().__init__()
        for name, start in {"gain": 1.0, "offset": 0.0, "log_std": np.log(std)}.items():
            setattr(self, name, nn.Parameter(torch.tensor(np.full(columns, start)), requires_grad=name in free))

    def forward(self, x, generator):
        return self.gain * x + self.offset + self.log_std.exp() * torch.empty_like(x).normal_(generator=generator)

    @property
    def std(self):
        return self.log_std.detach().exp().numpy()


def two_samples(columns, rows=4000):
    return np.random.default_rng(0).normal(size=(2, rows, columns))


def noise(std, rows=4000):
    return np.random.default_rng(1).normal(0, std, (rows, len(std)))


@pytest.mark.parametrize("divergence", OBJECTIVES)
def test_every_divergence_finds_planted_noise(divergence):
    source, clean = two_samples(2)
    kernel = Sensor(2, "log_std")
    match(kernel, source, clean + noise([3, 1]), divergence=divergence, steps=160, batch_size=192)
    np.testing.assert_allclose(kernel.std, [3, 1], rtol=0.2)


def test_noise_is_found_in_any_units_from_one_start():
    units = np.array([0.01, 1, 10])
    source, clean = two_samples(3)
    kernel = Sensor(3, "log_std", std=1)
    result = match(kernel, source * units, (clean + noise([1, 2, 1.5])) * units, steps=200, batch_size=256)
    np.testing.assert_allclose(kernel.std / units, [1, 2, 1.5], rtol=0.08)
    assert result.converged and result.steps == len(result.history)
    assert np.mean(result.history[-40:]) < result.history[0] / 2


def test_gain_and_offset_are_found_far_from_the_origin():
    centre, gain, offset = np.array([1e4, 20, 0]), np.array([1.4, 1.8, 0.5]), np.array([-3000, 32, 500])
    source, clean = two_samples(3) + centre
    kernel = Sensor(3, "gain", "offset", std=1e-3)
    assert match(kernel, source, gain * clean + offset, steps=200, batch_size=256).converged
    np.testing.assert_allclose(kernel.gain.detach(), gain, rtol=0.06)
    np.testing.assert_allclose(
        kernel.gain.detach().numpy() * centre + kernel.offset.detach().numpy(),
        gain * centre + offset,
        atol=0.12,
    )


def test_missing_cells_and_dead_columns_are_not_taken_for_signal():
    source, clean = two_samples(4)
    target, rng = clean + noise([1.5, 0, 0, 0]), np.random.default_rng(2)
    target[rng.random(target.shape) < 0.4] = np.nan
    source[rng.random(source.shape) < 0.15] = np.nan
    target[:, 2], source[:, 3], target[:, 3] = np.nan, 7, 7
    kernel = Sensor(4, "log_std")
    match(kernel, source, target, steps=200, batch_size=256)
    assert kernel.std[0] == pytest.approx(1.5, rel=0.1)
    assert kernel.std[1] < 0.3 and kernel.std[3] < 0.01


def test_a_kernel_with_many_parameters_learns_a_mixing():
    class Mixing(nn.Module):
        def __init__(self):
            super().__init__()
            self.matrix = nn.Parameter(torch.eye(21, dtype=torch.float64))

        def forward(self, x, generator):
            return x @ self.matrix

    source, clean = two_samples(21)
    target, kernel = clean + clean[:, :1], Mixing()
    match(kernel, source, target, steps=120, batch_size=256)
    found = (kernel.matrix.T @ kernel.matrix).detach().numpy()
    assert np.abs(found - np.cov(target.T)).mean() < 0.15


def test_the_seed_decides_the_fit_and_any_function_can_drive_it():
    source, clean = two_samples(1, 200)
    fits = [Sensor(1, "offset") for _ in range(3)]
    for kernel, seed in zip(fits, (0, 0, 1), strict=True):
        match(
            kernel,
            source,
            clean + 1,
            divergence=lambda x, y: mmd_squared(x, y, 2),
            steps=40,
            batch_size=64,
            seed=seed,
        )
    assert fits[0].offset == fits[1].offset != fits[2].offset


def test_a_target_out_of_reach_is_reported():
    source, clean = two_samples(1, 200)
    assert not match(Sensor(1, "offset"), source, clean + 1e100, steps=40, batch_size=32).converged


def test_nothing_to_fit_and_bad_input():
    source, target = two_samples(2, 20)
    assert match(Sensor(2), source, target).steps == 0
    for bad, message in (
        (target[:, :1], "the target 1"),
        (target * np.inf, "infinite"),
        (target[:1], "two rows"),
    ):
        with pytest.raises(InputError, match=message):
            match(Sensor(2, "gain"), source, bad)
