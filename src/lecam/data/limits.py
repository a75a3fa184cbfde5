"""How large a table may be, and how much of it is held at once."""

from lecam.errors import InputError

MOST_COLUMNS = 20_000
MOST_CLASSES = 1000
CHUNK_CELLS = 1_500_000
FITTED_CELLS, FITTED_ROWS = 10_000_000, 250_000


def check_width(columns: int, name: str) -> None:
    """Refuse a table with too many columns."""
    if columns > MOST_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns, and at most {MOST_COLUMNS:,} are allowed.")


def chunk_rows(columns: int) -> int:
    """How many rows are worked on at once. A chunk pays a fixed cost for each column, so it is never very short."""
    return max(1000, CHUNK_CELLS // max(columns, 10))


def fitted_rows(columns: int) -> int:
    """How many rows of each side a fit takes. More would not change it by anything worth the time."""
    return min(max(FITTED_CELLS // columns, min(20_000, 10 * FITTED_CELLS // columns)), FITTED_ROWS)


def answered_rows(outputs: int) -> int:
    """How many rows are answered at once, where each gets so many numbers."""
    return max(100, 2 * CHUNK_CELLS // max(outputs, 1))
