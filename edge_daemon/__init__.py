"""hushcount: count the people talking in a room without keeping a word."""

import os

__version__ = "0.4.0"

# Both are read once, when their library loads, so they must precede every other import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
