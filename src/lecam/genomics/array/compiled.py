"""How the inner loops are compiled."""

from lecam.errors import needs

with needs("genomics"):
    import numba

# Reordering sums lets them run on vectors. No check of division by zero is needed, and it would stop that.
compiled = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
