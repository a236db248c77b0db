"""Holds ONNX Runtime's ROCm provider against its CPU provider, on a network that it fuses."""

import onnxruntime
from compare import normal, require_close
from onnx import TensorProto, helper, numpy_helper

INPUT_SHAPE = [4, 3, 32, 32]
WEIGHTS = {"filters": (16, 3, 3, 3), "bias": (16,), "depthwise": (16, 1, 3, 3), "dense": (16, 10)}
NODES = [
    helper.make_node("Conv", ["images", "filters", "bias"], ["convolved"], pads=[1] * 4),
    helper.make_node("Relu", ["convolved"], ["active"]),
    helper.make_node("MaxPool", ["active"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2]),
    helper.make_node("Conv", ["pooled", "depthwise"], ["mixed"], group=16, pads=[1] * 4),
    helper.make_node("GlobalAveragePool", ["mixed"], ["means"]),
    helper.make_node("Flatten", ["means"], ["features"]),
    helper.make_node("MatMul", ["features", "dense"], ["scores"]),
    helper.make_node("Softmax", ["scores"], ["classes"]),
]
GRAPH = helper.make_graph(
    NODES,
    "network",
    [helper.make_tensor_value_info("images", TensorProto.FLOAT, INPUT_SHAPE)],
    [helper.make_tensor_value_info("classes", TensorProto.FLOAT, [4, 10])],
    [numpy_helper.from_array(normal(*shape) / 4, name) for name, shape in WEIGHTS.items()],
)
MODEL = helper.make_model(GRAPH, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
IMAGES = normal(*INPUT_SHAPE)


def classify(provider):
    session = onnxruntime.InferenceSession(MODEL, providers=[provider])
    session.disable_fallback()
    assert session.get_providers()[0] == provider
    return session.run(None, {"images": IMAGES})[0]


require_close("network", classify("ROCMExecutionProvider"), classify("CPUExecutionProvider"))
