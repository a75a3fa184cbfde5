"""Tell features from identifiers."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from lecam.errors import InputError

_NAMED_LIKE_ONE = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|idx|row|serial)([\W_]*(no|nr|num|number))?$|^id[\W_])|[a-z]I[dD]$"
)
_NUMBER = r"\d+(?:[.,]\d+)*"
_DRESSED = rf"\({_NUMBER}\)|{_NUMBER}-|-?{_NUMBER} [^\d\s]{{1,6}}\d?|-?\d+[.,]\d+[^\d\s.,]{{1,6}}"


def why_identifier(cells: pd.Series) -> str | None:
    """Why a column should be left out of the features, or None if it is an ordinary one.

    A row number in a file sorted by class predicts the label perfectly, and means nothing on new rows.
    """
    if types.is_datetime64_any_dtype(cells) or types.is_timedelta64_dtype(cells):
        return "it holds dates or times"
    cells = cells.dropna()
    if len(cells) < 10 or types.is_bool_dtype(cells):
        return None
    if not types.is_numeric_dtype(cells):
        different = cells.nunique()
        if different > 20 and not _NAMED_LIKE_ONE.search(str(cells.name)):
            _refuse_dressed_numbers(cells.iloc[:1000].astype(str))
        if different > max(20, len(cells) / 2) or different == len(cells):
            return "most of its text occurs only once"
        return "it is named like one" if different > 20 and _NAMED_LIKE_ONE.search(str(cells.name)) else None
    values = cells.to_numpy(dtype=float)
    if not np.isfinite(values).all():
        return None
    steps = np.diff(values)
    if steps[0] != 0 and any(np.allclose(s, s[0], rtol=1e-6, atol=0) for s in (steps, steps / np.diff(cells.index))):
        return "it counts the rows"
    if (values != values.round()).any():
        return None
    different = len(np.unique(values))
    if _NAMED_LIKE_ONE.search(str(cells.name)) and different > min(20, len(values) - 1):
        return "it is named like one"
    if different < len(values):
        return None
    if len(values) >= 20 and ((steps > 0).all() or (steps < 0).all()):
        return "it numbers the rows in order"
    # Measured whole numbers would repeat by chance (the birthday problem); assigned ones never do.
    return "its whole numbers never repeat" if len(values) ** 2 / (2 * np.ptp(values)) > 10 else None


def _refuse_dressed_numbers(cells: pd.Series) -> None:
    """Measurements such as 12.5 g, (0.4) or 0.4- would otherwise pass for identifiers or categories."""
    dressed = cells.str.fullmatch(_DRESSED)
    if dressed.any() and (dressed | cells.str.fullmatch(f"-?{_NUMBER}")).mean() > 0.9:
        raise InputError(
            f"Column {cells.name!r} holds numbers written like {cells[dressed].iloc[0]!r}. Write them plainly, with "
            "any minus sign in front and the unit in the header; or name the column with --id, --ignore or --feature."
        )
