import numpy as np
import pytest
import torch

import lecam
from lecam.divergences import objective
from lecam.kernels import Flow, draw


def test_a_flow_learns_a_curved_noisy_reading_and_knows_its_own_density():
    rng = np.random.default_rng(0)
    x, hidden = rng.normal(size=(2, 2000, 2))
    z = np.c_[np.exp(hidden[:, 0] / 2), hidden[:, 0] + 0.5 * hidden[:, 1]]
    flow = Flow.fit(x, z, np.full(2, True), objective("sliced-wasserstein"), steps=200)
    drawn, levels = draw(flow, x), [0.1, 0.5, 0.9]
    assert np.quantile(drawn, levels, axis=0) == pytest.approx(np.quantile(z, levels, axis=0), abs=0.15)
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(np.corrcoef(z.T)[0, 1], abs=0.05)

    draws = draw(flow, x[:1].repeat(20_000, 0))
    axes = [
        torch.linspace(mean - 7 * std, mean + 7 * std, 200)
        for mean, std in zip(draws.mean(0), draws.std(0), strict=True)
    ]
    grid = torch.cartesian_prod(*axes).double()
    mass = flow.log_density(grid, torch.tensor(x[:1]).expand_as(grid)).exp() * axes[0].diff()[0] * axes[1].diff()[0]
    assert mass.sum().item() == pytest.approx(1, abs=0.02)
    assert (mass.double() @ grid).numpy() == pytest.approx(draws.mean(0), abs=0.03 * draws.std(0).max())
    assert np.isnan(draw(flow, np.array([[np.nan, 1.0]]))).tolist() == [[True, False]]


def test_a_flow_deploys_only_with_labels(source, target, transfer, tmp_path):
    result = lecam.load(transfer(source, target, kernel="flow").save(tmp_path / "out"))
    assert result.verdict != "deploy" and result.risk.estimate is None
    assert "expressive_simulator" in [finding.code for finding in result.findings]
    assert result.simulator.sample(source)["a"].mean() == pytest.approx(target["a"].mean(), abs=0.3)
    assert result.certify(target).verdict == "deploy"
