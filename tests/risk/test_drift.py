import numpy as np

from lecam.risk.drift import Detector


def first_alarm(rates, rng, alpha=0.2, rows=50):
    detector = Detector(2, alpha)
    looks = (
        detector.look(rng.binomial(rows, rate) / rows, rows, np.array([[0.3, -0.1], [0.5, 0.02]])) for rate in rates
    )
    return next(((k, look) for k, look in enumerate(looks) if look.evidence >= 0), None)


def test_false_alarms_stay_within_alpha_with_the_rates_at_their_very_limits():
    rng = np.random.default_rng(0)
    assert np.mean([first_alarm([[0.5, 0.02]] * 60, rng) is not None for _ in range(100)]) <= 0.2


def test_a_change_is_found_soon_with_its_event_and_its_start():
    """Each batch brings 50 × KL(0.2, 0.02) = 15 nats, and the threshold for a start at 30 is about 11."""
    when, look = first_alarm([[0.4, 0.01]] * 30 + [[0.4, 0.2]] * 10, np.random.default_rng(0))
    assert (when in (30, 31), look.event, look.since) == (True, 1, 30)
