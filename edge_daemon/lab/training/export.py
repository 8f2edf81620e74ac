"""A trained network as ONNX: in float, and statically quantized to int8."""

import json
import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType, quantize_static
from torch import Tensor, nn

from edge_daemon.count import Habits
from edge_daemon.ear.counter import METADATA_KEY, MODEL_FORMAT, float_path
from edge_daemon.ear.features import FRONT_END
from edge_daemon.lab.training.batches import Batch
from edge_daemon.lab.training.network import CountingNetwork


class _Calibrated(nn.Module):
    def __init__(self, network: CountingNetwork, temperature: float) -> None:
        super().__init__()
        self.network = network
        self.temperature = temperature

    def forward(self, spectra: Tensor, levels: Tensor) -> Tensor:
        logits: Tensor = self.network(spectra, levels).logits
        return logits / self.temperature


class _Windows:
    def __init__(self, batch: Batch) -> None:
        self._inputs = (
            {"spectra": spectra[None].numpy(), "levels": levels[None].numpy()}
            for spectra, levels in zip(batch.spectra, batch.levels, strict=True)
        )

    def get_next(self) -> dict[str, Any] | None:
        return next(self._inputs, None)


def export(
    network: CountingNetwork, temperature: float, habits: Habits, ranges: Batch, path: Path
) -> None:
    """`ranges` holds the training windows that set each layer's int8 range."""
    tables = {name: table.round(5).tolist() for name, table in vars(habits).items()}
    about = {"format": MODEL_FORMAT, "front_end": FRONT_END, "habits": tables}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, quantized = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            _Calibrated(network, temperature).eval(),
            (ranges.spectra[:1], ranges.levels[:1]),
            exact,
            input_names=["spectra", "levels"],
            output_names=["logits"],
            dynamic_axes={"spectra": {1: "frame"}, "levels": {1: "frame"}},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        quantize_static(
            exact,
            quantized,
            _Windows(ranges),
            QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Gemm", "Relu"],
            nodes_to_exclude=[n.name for n in onnx.load(exact).graph.node if _stays_float(n.name)],
            per_channel=True,
            # Full-range weights overflow on x86 without VNNI, which would then differ from Arm.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            calibrate_method=CalibrationMethod.MinMax,
        )
        logging.disable(logging.NOTSET)
        for source, target in ((exact, float_path(path)), (quantized, path)):
            model = onnx.load(source)
            onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(about)})
            onnx.save(model, target)


def _stays_float(node: str) -> bool:
    """Layers too small to gain from int8, where its rounding would reach the posterior."""
    return any(
        name in node for name in ("classify", "frame_head", "likeness", "level", "network/Relu")
    )
