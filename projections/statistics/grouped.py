"""Sums, means and least squares by group, on integer-coded columns."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from peerjury.projections.statistics.arrays import Codes, Floats
from peerjury.projections.statistics.fits import gram
from peerjury.projections.statistics.uncertainty import ratio

_MOST_STEPS = 100
_FEW_GROUPS, _FEW_CELLS = 64, 500_000
"""Up to here, a direct solution takes less time than importing SciPy's iterative one."""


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
    A large fit is by conjugate gradients, so a hundred thousand groups cost no more than ten.
    """
    mass = sums(stratum, None if loading is None else loading**2)
    mass[mass == 0] = 1

    def unexplained(column: Floats) -> Floats:
        if loading is None:
            return sums(group, column - (sums(stratum, column) / mass)[stratum], groups)
        level = sums(stratum, column * loading) / mass
        return sums(group, column - loading * level[stratum], groups)

    # Dividing by the root of each group's size makes large and small groups converge alike.
    root = np.sqrt(np.maximum(sums(group, None, groups), 1))

    def normal(offset: Floats) -> Floats:
        return unexplained((offset / root)[group]) / root

    target, tolerance = unexplained(values) / root, 1e-10 * float(np.linalg.norm(values))
    if np.linalg.norm(target) <= tolerance:
        return np.zeros(groups)
    if groups <= _FEW_GROUPS and groups * len(values) <= _FEW_CELLS:
        matrix = np.array([normal(unit) for unit in np.eye(groups)])
        found = np.linalg.lstsq(matrix, target, rcond=1e-10)[0]
        return np.where(matrix.any(axis=0), found / root, 0)
    from scipy.sparse.linalg import LinearOperator, cg

    system = LinearOperator((groups, groups), normal, dtype=np.float64)
    found, _ = cg(system, target, rtol=0, atol=tolerance, maxiter=_MOST_STEPS)
    return np.asarray(found / root, np.float64)


def products(row: Codes, column: Codes, width: int, values: Floats) -> Floats:
    """Return XᵀX, where X holds `values` summed by row and column."""
    return gram(csr_array((values, (row, column)), (int(row.max(initial=0)) + 1, width)))


def lookup(keys: Codes, wanted: Codes) -> Codes:
    """Return the place of each wanted key among sorted `keys`, or -1."""
    place = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[place] == wanted, place, -1)
