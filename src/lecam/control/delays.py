"""Find each sensor's delay by comparing likelihoods. A longer delay has to be clearly better than a shorter one."""

from dataclasses import replace

import numpy as np

from lecam.control.dynamics import Dynamics
from lecam.control.episodes import Episode, thinned
from lecam.control.estimation import Estimate, refine
from lecam.control.filtering import BLOCK, Track, run_filter
from lecam.control.sensor_model import SensorModel

SEARCH_STEPS = 3000


def search_delays(episodes: list[Episode], dynamics: Dynamics, guess: SensorModel, longest: int) -> SensorModel:
    """A rough fit on part of the logs: try every delay that all sensors share, and then each sensor's own."""
    episodes = thinned(episodes, SEARCH_STEPS)

    def fit(model: SensorModel, slack: np.ndarray | None = None) -> Estimate:
        return refine(Track(episodes, model.delay), dynamics, model, slack, rounds=6)

    shared = [fit(replace(guess, delay=lag * guess.live)) for lag in range(longest + 1)]
    best = shared[0]
    for candidate in shared[1:]:
        best = _better(best, candidate, longest)
    for borrowing in (True, False) if guess.live.sum() > 1 else ():
        before = best
        for j in np.flatnonzero(guess.live).tolist():
            for lag in set(range(longest + 1)) - {best.model.delay[j]}:
                model = _with_sensor(best.model, j, lag, (shared[lag] if borrowing else best).model)
                track = Track(episodes, model.delay)
                scored = run_filter(track, dynamics, model, best.slack, derivatives=False)
                best = _better(best, Estimate(model, best.slack, track, dynamics, scored), longest)
        if best is before:
            break
        best = fit(best.model, best.slack)
    return best.model


def settle_delays(
    episodes: list[Episode], dynamics: Dynamics, rough: SensorModel, longest: int
) -> tuple[Estimate, SensorModel | None]:
    """The full fit, once no neighbouring delays are better; and the sensors one step later, if they fit as well."""
    best, live, tried = refine(Track(episodes, rough.delay), dynamics, rough), 1 * rough.live, {tuple(rough.delay)}
    while True:
        before, later, delay = best, None, best.model.delay
        # Many sensors that agree on a delay move only together.
        longer = np.diag(live)[delay > delay[rough.live].min()]
        shorter = -np.diag(live)[(delay > 0) & (live.sum() <= 4 or len(longer) > 0)]
        for move in [*shorter, *longer, -live, live]:
            if (lags := tuple((delay + move).clip(0, longest))) not in tried:
                tried.add(lags)
                model = replace(before.model, delay=np.array(lags))
                candidate = refine(Track(episodes, model.delay), dynamics, model, before.slack, rounds=4)
                later = candidate if move is live else later
                if (best := _better(best, candidate, longest)) is not before:
                    break
        if best is before:
            tied = later and _margins(later, best, longest).sum() > -3 and _waits(episodes, later.model)
            return best, later.model if later and tied else None
        best = refine(best.track, dynamics, best.model, best.slack)


def _with_sensor(model: SensorModel, j: int, lag: int, donor: SensorModel) -> SensorModel:
    own = np.arange(len(model.gain)) == j
    taken = {name: np.where(own, getattr(donor, name), getattr(model, name)) for name in ("gain", "offset", "noise")}
    return replace(model, delay=np.where(own, lag, model.delay), **taken)  # type: ignore[arg-type]


def _better(first: Estimate, second: Estimate, longest: int) -> Estimate:
    shorter, longer = sorted((first, second), key=lambda estimate: estimate.model.delay.sum())
    margins = _margins(longer, shorter, longest)
    return longer if margins.sum() > 6 + 2 * margins.std() * np.sqrt(len(margins)) else shorter


def _margins(candidate: Estimate, best: Estimate, longest: int) -> np.ndarray:
    """The candidate's gain in log-likelihood on each stretch of the logs, over readings that every delay explains."""
    own, other = (e.track.by_reading(e.fit.log_likelihood, longest) for e in (candidate, best))
    return np.add.reduceat(own - other, np.arange(0, len(own), 2 * BLOCK))


def _waits(episodes: list[Episode], model: SensorModel) -> bool:
    """Whether the first readings stand still for as long as the delays say, apart from noise."""
    opening = [e.readings for e in episodes if e.from_reset and len(e) > model.delay.max()]
    moves = np.ma.masked_invalid([y[model.delay, np.arange(len(model.delay))] - y[0] for y in opening])
    return len(moves) < 10 or bool(((moves**2).mean(0).filled(0) <= 8 * model.noise**2).all())
