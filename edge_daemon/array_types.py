"""Names for the array types that pass between stages."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Scalar = TypeVar("Scalar", bound=np.generic)
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Pcm = NDArray[np.int16]
Flags = NDArray[np.bool]
Spectra = NDArray[np.complex64]

# numpy's FFT works in single precision too, which its type stubs don't yet admit.
fft: Any = np.fft
