"""The kinds of array that every figure is computed from."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NOBODY = -1
"""The code of what is unknown. As an index, it finds whatever was appended to an array."""


@dataclass(frozen=True)
class Columns:
    """Fields that are arrays of equal length. Index them with a mask to keep some rows."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, keep: Mask | Codes) -> Self:
        if keep.dtype == np.bool_:
            if keep.all():
                return self
            keep = np.flatnonzero(keep)
        return replace(self, **{f.name: getattr(self, f.name)[keep] for f in fields(self)})
