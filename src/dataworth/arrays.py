"""Names for the array types that signatures share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Matrix = Any  # features (n, ...) as an `Array`, (n, d) as SciPy's `csr_array`, or `Streamed`
