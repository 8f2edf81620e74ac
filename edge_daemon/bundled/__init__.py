"""Files that ship in the wheel. In a checkout, most are links to the top-level folders."""

from pathlib import Path

_HERE = Path(__file__).parent

MODEL = _HERE / "counter.onnx"
TURN_TAKING = _HERE / "turn_taking.json"
SEATING = _HERE / "seating.json"
EXAMPLE_CONFIG = _HERE / "hushcount.yaml"
UNITS = (_HERE / "hushcount@.service", _HERE / "hushcount.service")
SYNTHETIC_VOICES = sorted(_HERE.glob("synthetic-*.ogg"))
