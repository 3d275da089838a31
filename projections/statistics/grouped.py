"""Sums, means and least squares by group, on integer-coded columns."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from peerjury.projections.statistics.arrays import Codes, Floats
from peerjury.projections.statistics.fits import gram
from peerjury.projections.statistics.uncertainty import ratio

_MOST_STEPS = 100


def sums(group: Codes, values: ArrayLike | None = None, groups: int = 0) -> Floats:
    """Return each group's total, or its count."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def counts(code: Codes, size: int) -> Floats:
    """Return how often each code occurs, leaving out the unknown."""
    return sums(code + 1, None, size + 1)[1:]


def means(group: Codes, values: ArrayLike, groups: int = 0) -> Floats:
    """Return each group's mean; NaN for an empty one."""
    return ratio(sums(group, values, groups), sums(group, None, groups))


def centred(values: Floats, group: Codes) -> Floats:
    return values - means(group, values)[group]


def paired(major: Codes, minor: Codes, minors: int) -> Codes:
    """Return one key for two codes."""
    return major * np.int64(minors) + minor


def offsets(
    values: Floats, group: Codes, groups: int, stratum: Codes, loading: Floats | None = None
) -> Floats:
    """Fit `value = offset[group] + loading × level[stratum]`, and return the offsets.

    They are centred within each set of groups that share strata, and 0 for a group without rows.
    The fit is by conjugate gradients, so a hundred thousand groups cost no more than ten.
    """
    from scipy.sparse.linalg import LinearOperator, cg  # Slow to import.

    mass = sums(stratum, None if loading is None else loading**2)
    mass[mass == 0] = 1

    def unexplained(column: Floats) -> Floats:
        if loading is None:
            return sums(group, column - (sums(stratum, column) / mass)[stratum], groups)
        level = sums(stratum, column * loading) / mass
        return sums(group, column - loading * level[stratum], groups)

    # Dividing by the root of each group's size makes large and small groups converge alike.
    root = np.sqrt(np.maximum(sums(group, None, groups), 1))
    system = LinearOperator(
        (groups, groups), lambda x: unexplained((x / root)[group]) / root, dtype=np.float64
    )
    tolerance = 1e-10 * float(np.linalg.norm(values))
    found, _ = cg(system, unexplained(values) / root, rtol=0, atol=tolerance, maxiter=_MOST_STEPS)
    return found / root


def products(row: Codes, column: Codes, width: int, values: Floats) -> Floats:
    """Return XᵀX, where X holds `values` summed by row and column."""
    return gram(csr_array((values, (row, column)), (int(row.max(initial=0)) + 1, width)))


def lookup(keys: Codes, wanted: Codes) -> Codes:
    """Return the place of each wanted key among sorted `keys`, or -1."""
    place = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[place] == wanted, place, -1)
