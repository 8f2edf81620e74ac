"""A trained network as ONNX: in float, and statically quantized to int8."""

import logging
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType, quantize_static
from torch import Tensor, nn

from edge_daemon.ear.counter import SOMEBODY, WIPED, float_path
from edge_daemon.lab.training.batches import stored_spectra
from edge_daemon.lab.training.examples import Examples
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.presence_network import PresenceNetwork

_INPUTS = ("spectra", "levels", "echo", "bands")
_OUTPUTS = ("logits", SOMEBODY)
# Tensors that keep these names inside the graph, for the audit and the memory scan to find.
_INSIDE = ("embeddings", "pooled")
# Layers too small to gain from int8, where its rounding would reach the posterior.
_FLOAT_LAYERS = ("classify", "head", "likeness", "level", "resemblance")
# Rows and columns of more than any int8 kernel packs at a time.
_PANEL = (128, 512)


class BothNetworks(nn.Module):
    """The counter and the presence network, for one window."""

    def __init__(
        self, network: CountingNetwork, temperature: float, presence: PresenceNetwork
    ) -> None:
        super().__init__()
        self.network = network
        self.temperature = temperature
        self.presence = presence

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        spectra, levels, echo, bands = (batch.squeeze(0) for batch in inputs)
        outputs = self.network(spectra, levels, echo)
        inside = [getattr(outputs, name) for name in _INSIDE]
        somebody, _ = self.presence(spectra, levels, bands, *inside)
        return outputs.logits / self.temperature, somebody, *inside


def _inputs(example: np.void) -> dict[str, Tensor]:
    inputs = {name: torch.tensor(np.asarray(example[name]))[None] for name in _INPUTS}
    return inputs | {"spectra": stored_spectra(inputs["spectra"])}


class _RangeReader:
    def __init__(self, examples: Examples) -> None:
        self._inputs = (
            {name: value.numpy() for name, value in _inputs(example).items()}
            for example in examples
        )

    def get_next(self) -> dict[str, Any] | None:
        return next(self._inputs, None)


def export(trained: BothNetworks, about: dict[str, str], ranges: Examples, path: Path) -> None:
    """`ranges` holds the training windows that set each layer's int8 range."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, quantized = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            trained.eval(),
            tuple(_inputs(ranges[0]).values()),
            exact,
            input_names=list(_INPUTS),
            output_names=[*_OUTPUTS, *_INSIDE],
            dynamic_axes={"spectra": {1: "frame"}, "levels": {1: "frame"}},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        quantize_static(
            exact,
            quantized,
            _RangeReader(ranges),
            QuantFormat.QOperator,
            nodes_to_quantize=_int8_nodes(onnx.load(exact).graph),
            op_types_to_quantize=["Gemm", "Relu", "Reshape", "Add"],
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
            del model.graph.output[len(_OUTPUTS) :], model.graph.value_info[:]
            _skip_needless_rounding(model.graph)
            _end_with_a_wipe(model.graph)
            for node in model.graph.node:
                node.ClearField("name")  # a fiftieth of the file, which nothing reads
            helper.set_model_props(model, about)
            onnx.save(model, target)


def _int8_nodes(graph: onnx.GraphProto) -> list[str]:
    """The large layers, and the steps between them that need not leave int8."""
    names: list[str] = []
    int8_tensors: set[str] = set()
    for node in graph.node:
        large = node.op_type == "Gemm" and not any(name in node.name for name in _FLOAT_LAYERS)
        follows = node.op_type in ("Relu", "Reshape") and node.input[0] in int8_tensors
        shifts = node.op_type == "Add" and "shift" in node.name
        if large or follows or shifts:
            names.append(node.name)
            int8_tensors.update(node.output)
    return names


def _skip_needless_rounding(graph: onnx.GraphProto) -> None:
    """An int8 layer whose result is wanted only in float gives it in float."""
    readers = Counter(name for node in graph.node for name in node.input)
    layers = {node.output[0]: node for node in graph.node if node.op_type == "QGemm"}
    for node in list(graph.node):
        # The quantizer leaves a ReLU to the rounding, and names the result after it.
        plain = node.op_type == "DequantizeLinear" and "Relu" not in node.output[0]
        if plain and readers[node.input[0]] == 1 and (layer := layers.get(node.input[0])):
            layer.output[0] = node.output[0]
            del layer.input[-2:]  # the result's scale and zero
            graph.node.remove(node)


def _end_with_a_wipe(graph: onnx.GraphProto) -> None:
    """An int8 product leaves its input in a buffer that the runtime keeps. So the last is of zeros.

    The zeros are made from the results, or the runtime would work the product out in advance.
    """
    constants = {
        "wipe_never": np.array(np.inf, np.float32),
        "wipe_shape": np.array(_PANEL),
        "wipe_weights": np.ones((_PANEL[1], 1), np.int8),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    graph.node.extend(
        [
            helper.make_node("Concat", _OUTPUTS, ["wipe_results"], axis=1),
            helper.make_node("ReduceMax", ["wipe_results"], ["wipe_top"]),
            helper.make_node("Greater", ["wipe_top", "wipe_never"], ["wipe_false"]),
            helper.make_node("Cast", ["wipe_false"], ["wipe_zero"], to=TensorProto.UINT8),
            helper.make_node("Expand", ["wipe_zero", "wipe_shape"], ["wipe_zeros"]),
            helper.make_node("MatMulInteger", ["wipe_zeros", "wipe_weights"], [WIPED]),
        ]
    )
    graph.output.append(helper.make_tensor_value_info(WIPED, TensorProto.INT32, [_PANEL[0], 1]))
