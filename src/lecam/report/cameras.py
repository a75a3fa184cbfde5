"""A camera's steps in plain words."""

from typing import Any

from lecam.report.words import number, short


def camera_steps(simulator: dict[str, Any]) -> list[str]:
    """What the simulator does, in order. Keeping to 0 to 1 and to eight bits goes without saying."""
    phrases = []
    for step in simulator["steps"]:
        settings = {name: value for name, value in step.items() if name != "kind"}
        try:
            phrases.append(_PHRASES[step["kind"]](**settings))
        except (KeyError, TypeError):  # a kernel of the user's own
            phrases.append(short(step["kind"]))
    return list(filter(None, phrases))


def _all(values: list[float]) -> str:
    return " × ".join(map(number, values))


_PHRASES: dict[str, Any] = {
    "blur": lambda std: f"blur of {number(std)} pixels",
    "motion_blur": lambda length, angle: f"motion over {number(length)} pixels at {angle:.0f}°",
    "convolution": lambda weights: f"a {len(weights)} × {len(weights[0])} filter",
    "resize": lambda size, method: f"resampling to {_all(size)} pixels ({method})",
    "zoom": lambda factor, shift: f"zoom of {number(factor[0])} down and {number(factor[1])} across",
    "brightness": lambda offset: f"brightness {offset:+.3f}",
    "contrast": lambda factor, pivot: f"contrast × {number(factor)}",
    "auto_exposure": lambda pull, level: f"exposure pulled {pull:.0%} of the way to {number(level)}",
    "gamma": lambda power: f"gamma {number(power)}",
    "colour": lambda gains, saturation: f"saturation {number(saturation)} and colour gains {_all(gains)}",
    "grey": lambda: "loss of colour",
    "clip": lambda low, high: (low, high) != (0, 1) and f"clipping to {number(low)} to {number(high)}",
    "quantise": lambda step: step > 1 / 254 and f"rounding to steps of {number(step)}",
    "noise": lambda std: f"noise {number(std)}",
    "shot_noise": lambda scale: f"shot noise {number(scale)}",
    "grain": lambda std, size, shared: f"grain {number(std)}, {number(size)} pixels wide and {shared:.0%} colourless",
    "jpeg": lambda quality, subsample: f"JPEG at quality {quality}",
    "residual": lambda weights: "a residual network",
    "diffusion": lambda weights, strength: "a diffusion model",
}
