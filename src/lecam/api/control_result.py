"""The result for control."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lecam.api.result import Result
from lecam.control.contents import Contents
from lecam.control.policies import OwnPolicy, Policy
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.report.control import control_report, control_summary
from lecam.results import folder
from lecam.results.archive import pack, unpack
from lecam.results.record import Record, Risk
from lecam.risk.intervals import Interval

if TYPE_CHECKING:
    from lecam.kernels import Chain

_HOMES = {
    "actions": ("Actions",),
    "contents": ("Contents", "Traces"),
    "dynamics": ("Dynamics",),
    "kalman": ("KalmanPolicy",),
    "networks": ("Network",),
    "policies": ("HistoryPolicy", "NetworkPolicy", "StaticPolicy"),
    "regression": ("Regression",),
    "sensor_model": ("SensorModel",),
}
KINDS = {kind: f"lecam.control.{module}" for module, kinds in _HOMES.items() for kind in kinds}
"""The classes that a saved result may hold. Their names and fields are part of the format."""


class ControlResult(Result):
    """A policy for the real sensors, the source policy beside it, and what is known of the return.

    As everywhere, `risk` is a loss: here, the negative return.
    """

    def __init__(self, record: Record, contents: Contents, inputs: Iterable[Path] = ()) -> None:
        super().__init__(record, {}, inputs)
        self._contents = contents

    @property
    def policy(self) -> Policy:
        """The policy for the real sensors. Call its `reset()` when an episode begins, then call it on each reading."""
        return self._contents.policy

    @property
    def source_policy(self) -> Policy | None:
        """The policy for clean observations. After loading, it is None if it was a function of your own."""
        return self._contents.source

    @property
    def simulator(self) -> "Chain":
        """The learned sensors as a kernel, with `describe()`, for `lecam.control.SensorWrapper`."""
        return self._contents.sensors.kernel

    @property
    def target_return(self) -> Interval | None:
        """The policy's estimated return on the real system, with its interval; None if nothing supports one."""
        return _as_return(self.risk)

    @property
    def unadapted_return(self) -> Interval | None:
        """The same for the source policy."""
        return _as_return(self.unadapted_risk)

    def report(self) -> str:
        """The self-contained HTML report."""
        return control_report(self.record, self._contents.traces)

    def __str__(self) -> str:
        return control_summary(self.record)

    @classmethod
    def open(cls, path: Path, record: Record, trusted: Trusted) -> Self:
        def refuse(_: int) -> None:
            raise InputError(f"The result in {path} is damaged: {folder.MODEL} holds something other than a policy.")

        with folder.reading(path, folder.MODEL):
            contents = unpack((path / folder.MODEL).read_bytes(), KINDS, refuse)
        if not isinstance(contents, Contents):
            refuse(0)
        return cls(record, contents)

    def _write_models(self, draft: Path) -> None:
        contents = self._contents
        contents = replace(contents, source=None) if isinstance(contents.source, OwnPolicy) else contents
        (draft / folder.MODEL).write_bytes(pack(contents, KINDS))


def _as_return(risk: Risk) -> Interval | None:
    if risk.estimate is None or risk.lower is None or risk.upper is None:
        return None
    return Interval(-risk.estimate, -risk.upper, -risk.lower)
