"""The C library, for the calls that Python doesn't wrap."""

import ctypes

libc = ctypes.CDLL(None, use_errno=True)
