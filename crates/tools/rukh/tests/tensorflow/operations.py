"""Runs TensorFlow's operations on the GPU, and holds each answer against the wheel's own CPU kernels.

Usage: rukh run python operations.py [--all-types] [--at-least N] [--without NAME...] [--only NAME...]
Soft placement is off, so nothing falls back to the CPU. A type that the wheel has no kernel for is counted apart.
"""

import argparse
import sys
import zlib

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

raw, nn, math, linalg = tf.raw_ops, tf.nn, tf.math, tf.linalg

FLOATS = ["float32", "float16", "float64"]
WIDE = ["float32", "float64"]
SINGLE = ["float32", "float16"]
COMPLEX = ["complex64", "complex128"]
# TensorFlow keeps most tensors of int32 on the host, so it never comes first.
INTEGERS = ["int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64"]
REAL = FLOATS + INTEGERS
NUMBERS = REAL + COMPLEX
MOVED = ["float32", "float16", "float64", "int64", "int8", "bool", "complex64", "complex128"]
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "complex64": 1e-4, "float64": 1e-10, "complex128": 1e-10}

CASES = {}


class Sample:
    """Values of the case's type, or else of `dtype`. Integers and their bounds are spread `scale` times wider."""

    def __init__(self, *shape, low=-3.0, high=3.0, dtype=None, scale=10):
        self.shape, self.low, self.high, self.dtype, self.scale = shape, low, high, dtype, scale

    def make(self, random, dtype):
        dtype = np.dtype(self.dtype or dtype)
        values = np.asarray(random.uniform(self.low, self.high, self.shape))
        if dtype.kind == "c":
            values = values + 1j * random.uniform(self.low, self.high, self.shape)
        elif dtype.kind in "iu":
            values = np.floor((abs(values) if dtype.kind == "u" else values) * self.scale)
        return values > 0 if dtype.kind == "b" else values.astype(dtype)


def positive(*shape):
    return Sample(*shape, low=0.2, high=4)


def indices(limit, *shape, dtype="int64"):
    return Sample(*shape, low=0, high=limit, dtype=dtype, scale=1)


def case(name, operation, types, *inputs, slack=1):
    CASES[name] = (operation, types, inputs, slack)


def named(names, types, *inputs, slack=1):
    """Operations that take only tensors, by their own names. One that this wheel lacks is left out."""
    for name in filter(op_def_registry.get, names.split()):
        arguments = [argument.name for argument in op_def_registry.get(name).input_arg]
        case(name, lambda *xs, n=name, a=arguments: getattr(raw, n)(**dict(zip(a, xs))), types, *inputs, slack=slack)


def with_gradients(name, operation, types, *inputs, slack=1):
    def gradients(*xs):
        watched = [x for x in xs if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            result = operation(*xs)
        return [tf.convert_to_tensor(found) for found in tape.gradient(result, watched, output_gradients=result)]

    case(name, operation, types, *inputs, slack=slack)
    case(name + "Grad", gradients, [ty for ty in types if ty in FLOATS], *inputs, slack=3 * slack)


def step_of(optimizer):
    def two_steps(start, gradient):
        variable, chosen = tf.Variable(start), getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers)
        stepper = getattr(chosen, optimizer)(0.1)
        for _ in range(2):
            stepper.apply_gradients([(gradient, variable)])
        return variable.read_value()

    return two_steps


def scattered(method):
    def change(start, updates):
        variable = tf.Variable(start)
        getattr(variable, method)(tf.IndexedSlices(updates, tf.constant([4, 0, 7], tf.int64)))
        return variable.read_value()

    return change


def batch_norm(x, scale, offset):
    return tf.tanh(tf.compat.v1.nn.fused_batch_norm(x, scale, offset)[0])


def ctc(logits):
    labels = tf.sparse.SparseTensor([[0, 0], [0, 1], [0, 2], [1, 0], [2, 0], [2, 1]], [1, 1, 3, 4, 2, 1], [3, 3])
    return nn.ctc_loss(labels, logits, None, [9, 4, 7], blank_index=0)


def after(first, second):
    return lambda x: second(first(x))


def definite(x):
    return tf.matmul(x, x, adjoint_b=True) + tf.eye(x.shape[-1], dtype=x.dtype)


def product_of_qr(x):
    q, r = linalg.qr(x)
    return tf.matmul(q, r), tf.matmul(q, q, adjoint_a=True), tf.abs(r)


def product_of_svd(x):
    s, u, v = linalg.svd(x)
    return s, tf.matmul(u * s[..., None, :], v, adjoint_b=True)


def product_of_eigh(x):
    values, vectors = linalg.eigh(definite(x))
    return values, tf.matmul(vectors * values[..., None, :], vectors, adjoint_b=True)


LINE, ROWS, CUBE, IMAGE = Sample(1000), Sample(37, 130), Sample(9, 40, 7), Sample(2, 15, 16, 4)
PAIR = Sample(5, 1, 70), Sample(3, 1)
EVERY_HALF = np.arange(65536, dtype=np.uint16).view(np.float16)

# What users reported.
case("add-ints", lambda: tf.add(1, 2), ["int32"])
case("divide-ints", lambda: tf.divide(tf.constant(2), tf.constant(3)), ["int32"], slack=0)
named("IsFinite IsInf IsNan", ["float16"], EVERY_HALF)

named("Abs Neg Sign Square", NUMBERS, LINE)
named("Round Relu Relu6", REAL, LINE)
named("Ceil Floor Rint Asinh Atan Erf Erfc Elu Selu Softplus Softsign LeakyRelu", FLOATS, LINE)
named("Cos Cosh Exp Expm1 Sigmoid Sin Sinh Tanh", FLOATS + COMPLEX, Sample(1000, low=-1.4, high=1.4))
named("Acos Asin Atanh Tan Erfinv", FLOATS, Sample(1000, low=-0.95, high=0.95))
named("Log Log1p Sqrt Rsqrt Reciprocal Inv", FLOATS + COMPLEX, positive(1000))
named("Lgamma Digamma Dawsn Expint FresnelCos FresnelSin Spence", FLOATS, positive(1000))
named("BesselI0e BesselI1e BesselI0 BesselJ0 BesselJ1 BesselK0 BesselK1e BesselY0 BesselY1", FLOATS, positive(1000))
named("Acosh", FLOATS, Sample(1000, low=1.1, high=9))
named("Ndtri", WIDE, Sample(1000, low=0.01, high=0.99))
named("Invert PopulationCount", INTEGERS, LINE)
named("OnesLike ZerosLike", MOVED, ROWS)
named("LogicalNot", ["bool"], LINE)
named("Conj", COMPLEX, LINE)
case("ComplexAbs", tf.abs, COMPLEX, LINE)
case("RealImagAngle", lambda x: (math.real(x), math.imag(x), math.angle(x)), COMPLEX, LINE)
case("Complex", tf.complex, WIDE, LINE, LINE)
case("Cast", lambda x: [tf.cast(x, ty) for ty in REAL + ["bool"]], REAL, positive(300))

named("AddV2 Sub Mul SquaredDifference Equal NotEqual", NUMBERS, *PAIR)
named("Maximum Minimum Less LessEqual Greater GreaterEqual", REAL, *PAIR)
named("Div RealDiv TruncateDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py", NUMBERS, PAIR[0], positive(3, 1))
named("FloorDiv FloorMod", WIDE + INTEGERS, PAIR[0], positive(3, 1))
named("Atan2 NextAfter", FLOATS, *PAIR)
named("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS, *PAIR)
named("LeftShift RightShift", INTEGERS, PAIR[0], Sample(3, 1, low=0, high=0.7))
named("LogicalAnd LogicalOr", ["bool"], *PAIR)
named("Pow", FLOATS + ["int64"], positive(5, 1, 70), Sample(3, 1, low=0, high=3, scale=1))
named("Igamma Igammac", WIDE, positive(300), positive(300))
# The series in the wheel's GPU kernels for these two is good to 7 digits, also when it is summed on the host.
named("Zeta", ["float32"], Sample(300, low=1.5, high=6), positive(300))
case("Polygamma", lambda n, x: math.polygamma(tf.floor(n), x), ["float32"], Sample(300, low=1, high=4), positive(300))
named("Betainc", WIDE, positive(300), positive(300), Sample(300, low=0.01, high=0.99))
named("EluGrad SeluGrad ReluGrad Relu6Grad SigmoidGrad TanhGrad SoftplusGrad SoftsignGrad", FLOATS, LINE, LINE)
named("SqrtGrad RsqrtGrad ReciprocalGrad LeakyReluGrad", FLOATS, positive(1000), LINE)
named("SelectV2", MOVED, Sample(5, 1, 1, dtype="bool"), *PAIR)
case("Select", lambda c, x, y: raw.Select(condition=c, x=x, y=y), MOVED, Sample(37, dtype="bool"), ROWS, ROWS)
named("Cross", FLOATS, Sample(99, 3), Sample(99, 3))
case("ClipByValue", lambda x: raw.ClipByValue(t=x, clip_value_min=x[0], clip_value_max=x[0] + 1), FLOATS, LINE)
case("AddN", lambda *xs: tf.add_n(xs), FLOATS + COMPLEX, ROWS, ROWS, ROWS)

for name, reduce in dict(Sum=tf.reduce_sum, Mean=tf.reduce_mean, Max=tf.reduce_max, Min=tf.reduce_min).items():
    # The CPU sums halves in halves, so it has the larger error.
    case(name, lambda x, f=reduce: [f(x), f(x, 0), f(x, 1), f(x, 2), f(x, [0, 2])], WIDE + ["int64"], CUBE)
case("SumOfMany", tf.reduce_sum, WIDE + COMPLEX, Sample(300000), slack=10)
case("SumOfHalves", lambda x: [tf.reduce_sum(x, 1), tf.reduce_max(x)], ["float16"], Sample(99, 5))
case("Prod", lambda x: tf.reduce_prod(x, 2), FLOATS + COMPLEX, Sample(9, 40, 4))
case("EuclideanNorm", lambda x: math.reduce_euclidean_norm(x, 1), WIDE + COMPLEX, CUBE)
case("AllAny", lambda x: [tf.reduce_all(x, 2), tf.reduce_any(x, 2), tf.reduce_all(x)], ["bool"], Sample(9, 40, 3))
case("ArgMax", lambda x: [tf.argmax(x, 1), tf.argmax(x, 0)], WIDE, ROWS)
case("ArgMin", lambda x: tf.argmin(x, 1), WIDE, CUBE)
case("Cumsum", lambda x: [tf.cumsum(x, 1), tf.cumsum(x, 0, True, True)], WIDE + ["int64"], ROWS)
case("Cumprod", lambda x: math.cumprod(x, 2), FLOATS, Sample(9, 40, 4))
case("CumulativeLogsumexp", lambda x: math.cumulative_logsumexp(x, 1), WIDE, ROWS)
case("TopK", lambda x: [math.top_k(x, 5)[0], math.top_k(x, 130)[0]], FLOATS + ["int64"], ROWS)
case("Sort", tf.sort, WIDE, Sample(5000))
case("InTopK", lambda x, y: math.in_top_k(y, x, 40), ["float32"], ROWS, indices(130, 37))
case("Unique", lambda x: list(tf.unique(x)), ["int64"], LINE)
case("Where", tf.where, ["bool", "float32", "int64"], CUBE)
case("SearchSorted", lambda x, y: tf.searchsorted(tf.cumsum(x, 1), y * 50), WIDE, positive(4, 99), positive(4, 30))
case("Bucketize", lambda x: raw.Bucketize(input=x, boundaries=[-1.0, 0.0, 2.5]), WIDE, LINE)
case("Histogram", lambda x: tf.histogram_fixed_width(x, [-4.0, 4.0], 16), ["float32"], LINE)
case(
    "Bincount", lambda x: raw.Bincount(arr=x, size=20, weights=tf.zeros(0)), ["int32"], indices(20, 999, dtype="int32")
)
named("L2Loss", WIDE, ROWS)
for name in "Sum Max Min Prod".split():
    segments = getattr(raw, "UnsortedSegment" + name)
    inputs = Sample(20, 33), np.arange(20) * 3 % 7
    case("UnsortedSegment" + name, lambda x, y, f=segments: f(data=x, segment_ids=y, num_segments=7), FLOATS, *inputs)
named("SegmentSum", FLOATS, Sample(20, 33), np.arange(20) // 3)

case("Transpose", lambda x: [tf.transpose(x, p) for p in ([2, 0, 1], [0, 2, 1], [1, 0, 2])], MOVED, Sample(33, 20, 65))
case("ConjugateTranspose", linalg.adjoint, COMPLEX, ROWS)
case("Concat", lambda x, y: [tf.concat([x, y], 1), tf.concat([x] * 20, 0)], MOVED, ROWS, Sample(37, 3))
case("Split", lambda x: tf.split(x, 5, 1), MOVED, ROWS)
case("SplitV", lambda x: tf.split(x, [1, 100, 29], 1), MOVED, ROWS)
case("Pack", lambda x, y: tf.stack([x, y], 1), MOVED, ROWS, ROWS)
case("Unpack", lambda x: tf.unstack(x, axis=2), MOVED, CUBE)
case("Slice", lambda x: tf.slice(x, [1, 3, 2], [5, 30, 4]), MOVED, CUBE)
with_gradients("StridedSlice", lambda x: x[::-2, 3:30:4, 1:], MOVED, CUBE)
with_gradients("Tile", lambda x: tf.tile(x, [2, 1, 3]), MOVED, CUBE)
case("Pad", lambda x: tf.pad(x, [[1, 2], [0, 0], [3, 1]]), MOVED, CUBE)
with_gradients("MirrorPad", lambda x: tf.pad(x, [[1, 2], [0, 0], [3, 1]], "REFLECT"), FLOATS, CUBE)
case("Reverse", lambda x: tf.reverse(x, [0, 2]), MOVED, CUBE)
case("ReverseSequence", lambda x, n: tf.reverse_sequence(x, n, 1), FLOATS, CUBE, indices(40, 9))
case("Roll", lambda x: tf.roll(x, [2, -3], [0, 1]), FLOATS, CUBE)
case("BroadcastTo", lambda x: tf.broadcast_to(x, [2, 5, 4, 70]), MOVED, PAIR[0])
case("Fill", lambda x: tf.fill([70, 9], x), MOVED, Sample())
case("Range", lambda x: tf.range(x, x + 500, 3), WIDE + ["int64"], Sample())
case("OneHot", lambda x, y: tf.one_hot(y, 33, x, x - x), FLOATS + ["int64"], Sample(), indices(33, 70))
with_gradients("Gather", lambda x, y: tf.gather(x, y, axis=1), MOVED, CUBE, indices(40, 5, 6))
case("GatherNd", tf.gather_nd, MOVED, CUBE, indices(9, 50, 2))
case("ScatterNd", lambda x, y: tf.scatter_nd(y, x, [9, 9, 7]), FLOATS + COMPLEX, Sample(50, 7), indices(9, 50, 2))
case("TensorScatterAdd", tf.tensor_scatter_nd_add, FLOATS, CUBE, indices(9, 50, 2), Sample(50, 7))
case("DynamicPartition", lambda x, y: tf.dynamic_partition(x, y, 3), FLOATS, ROWS, indices(3, 37, dtype="int32"))
case("DynamicStitch", lambda x, y: tf.dynamic_stitch([[2, 0], [1, 3]], [x, y]), FLOATS, Sample(2, 70), Sample(2, 70))
case("SpaceToDepth", lambda x: nn.space_to_depth(x, 2), SINGLE, Sample(2, 6, 8, 5))
case("DepthToSpace", lambda x: nn.depth_to_space(x, 2), SINGLE, IMAGE)
case("SpaceToBatch", lambda x: tf.space_to_batch(x, [2, 2], [[1, 0], [0, 0]]), FLOATS, IMAGE)
case("MatrixBandPart", lambda x: linalg.band_part(x, 2, 1), FLOATS + COMPLEX, CUBE)
case("MatrixDiag", linalg.diag, FLOATS + COMPLEX, Sample(4, 33))
case("MatrixDiagPart", linalg.diag_part, FLOATS + COMPLEX, CUBE)
case("MatrixSetDiag", linalg.set_diag, FLOATS + COMPLEX, CUBE, Sample(9, 7))
for method in "add sub mul min max update".split():
    case("Scatter" + method.title(), scattered("scatter_" + method), FLOATS, ROWS, Sample(3, 130))
for optimizer in "SGD Adam Adamax Adagrad Adadelta RMSprop Ftrl".split():
    case("Apply" + optimizer, step_of(optimizer), WIDE, ROWS, ROWS)

case("RandomNormal", lambda x: tf.random.stateless_normal([999], [1, 2], dtype=x.dtype), FLOATS, Sample())
case("RandomUniform", lambda x: tf.random.stateless_uniform([999], [1, 2], 0, 9, x.dtype), REAL[:4], Sample())
case("TruncatedNormal", lambda x: tf.random.stateless_truncated_normal([999], [1, 2], dtype=x.dtype), WIDE, Sample())

with_gradients("Softmax", nn.softmax, FLOATS, ROWS)
case("LogSoftmax", nn.log_softmax, FLOATS, ROWS)
# On rows of more than 128, Eigen's GPU code passes doubles between lanes as floats.
named("SoftmaxCrossEntropyWithLogits", WIDE, Sample(37, 100), positive(37, 100))
named("SparseSoftmaxCrossEntropyWithLogits", SINGLE, ROWS, indices(130, 37))
with_gradients("BiasAdd", nn.bias_add, WIDE, IMAGE, Sample(4))
with_gradients("Depthwise", lambda x, w: nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), WIDE, IMAGE, Sample(3, 3, 4, 2))
case("Dilation", lambda x, w: nn.dilation2d(x, w, [1] * 4, "SAME", "NHWC", [1] * 4), FLOATS, IMAGE, Sample(3, 3, 4))
with_gradients("ResizeBilinear", lambda x: tf.image.resize(x, [20, 9]), ["float32"], IMAGE)
with_gradients("ResizeNearest", lambda x: tf.image.resize(x, [20, 9], "nearest"), FLOATS, IMAGE)
case("CropAndResize", lambda x: tf.image.crop_and_resize(x, [[0.1, 0.2, 0.9, 0.7]], [1], [8, 8]), FLOATS, IMAGE)
case("Patches", lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"), FLOATS, IMAGE)
named("RGBToHSV HSVToRGB", WIDE, Sample(20, 20, 3, low=0, high=1))
case("AdjustHue", lambda x: raw.AdjustHue(images=x, delta=0.2), ["float32"], Sample(20, 20, 3, low=0, high=1))
case("FakeQuant", tf.quantization.fake_quant_with_min_max_args, ["float32"], LINE)
case("MaxPoolWithArgmax", lambda x: list(nn.max_pool_with_argmax(x, 2, 2, "VALID")), ["float32"], IMAGE)

# Through rocBLAS.
with_gradients("MatMul", tf.matmul, FLOATS + COMPLEX, Sample(33, 70), Sample(70, 5))
case(
    "MatMulAdjoint", lambda x, y: tf.matmul(x, y, adjoint_a=True, adjoint_b=True), FLOATS + COMPLEX, ROWS, Sample(9, 37)
)
case("MatVec", linalg.matvec, FLOATS + COMPLEX, ROWS, Sample(130))
case("BatchMatMul", tf.matmul, FLOATS + COMPLEX, CUBE, Sample(9, 7, 20))
case("BroadcastMatMul", tf.matmul, FLOATS + COMPLEX, Sample(2, 1, 6, 7), Sample(3, 7, 20))
with_gradients("Einsum", lambda x, y: tf.einsum("bij,bkj->bik", x, y), FLOATS, CUBE, CUBE)
case(
    "TriangularSolve",
    lambda x, y: linalg.triangular_solve(definite(x), y),
    WIDE + COMPLEX,
    Sample(3, 20, 20),
    Sample(3, 20, 5),
)
# Through hipSOLVER and rocSOLVER.
for name, square in dict(One=Sample(40, 40), Many=Sample(40, 5, 5)).items():
    case("Cholesky" + name, lambda x: linalg.cholesky(definite(x)), WIDE + COMPLEX, square)
    case("Lu" + name, lambda x: list(linalg.lu(x)), WIDE, square)
    case(
        "Solve" + name, lambda x, y: linalg.solve(definite(x), y, adjoint=True), WIDE + COMPLEX, square, square, slack=9
    )
    case("Inverse" + name, lambda x: linalg.inv(definite(x)), WIDE + COMPLEX, square, slack=9)
    case("Determinant" + name, lambda x: list(linalg.slogdet(x)), WIDE + COMPLEX, square, slack=9)
    case("Eigh" + name, product_of_eigh, WIDE + COMPLEX, square)
for name, oblong in dict(Tall=Sample(2, 30, 11), Wide=Sample(2, 11, 30)).items():
    case("Qr" + name, product_of_qr, WIDE + COMPLEX, oblong)
    case("Svd" + name, product_of_svd, WIDE, oblong)
# Through hipFFT.
for name in "fft ifft fft2d ifft2d fft3d ifft3d irfft irfft2d irfft3d rfft rfft2d rfft3d".split():
    transform = getattr(tf.signal, name)
    if name.startswith("ir"):
        transform = after(getattr(tf.signal, name[1:]), transform)
    case(name.upper(), transform, WIDE if "r" in name else COMPLEX, Sample(2, 6, 17, 20))
case("RFFTOfOddLength", lambda x: tf.signal.irfft(tf.signal.rfft(x, [101]), [101]), WIDE, ROWS)
# Through MIOpen.
with_gradients("Conv2D", lambda x, w: nn.conv2d(x, w, 2, "SAME"), SINGLE, IMAGE, Sample(3, 4, 4, 5, low=-0.3, high=0.3))
case("DilatedConv2D", lambda x, w: nn.conv2d(x, w, 1, "VALID", dilations=2), SINGLE, IMAGE, Sample(3, 3, 4, 5))
case("GroupedConv2D", lambda x, w: nn.conv2d(x, w, 1, "SAME"), ["float32"], IMAGE, Sample(3, 3, 2, 6))
with_gradients(
    "Conv3D", lambda x, w: nn.conv3d(x, w, [1] * 5, "SAME"), ["float32"], Sample(2, 5, 6, 7, 3), Sample(2, 3, 3, 3, 4)
)
with_gradients("MaxPool", lambda x: nn.max_pool2d(x, 3, 2, "VALID"), ["float32"], IMAGE)
with_gradients("MaxPoolSame", lambda x: nn.max_pool2d(x, 2, 2, "SAME"), ["float32"], IMAGE)
# The wheel's own kernel for this gradient pads the wrong side when the two differ.
with_gradients("AvgPool", lambda x: nn.avg_pool2d(x, 3, 2, "SAME"), SINGLE, Sample(2, 15, 17, 4))
with_gradients("MaxPool3D", lambda x: nn.max_pool3d(x, 2, 2, "VALID"), ["float32"], Sample(2, 6, 6, 8, 3))
with_gradients("AvgPool3D", lambda x: nn.avg_pool3d(x, 2, 2, "VALID"), ["float32"], Sample(2, 6, 6, 8, 3))
with_gradients("BatchNorm", batch_norm, SINGLE, IMAGE, Sample(4, dtype="float32"), Sample(4, dtype="float32"))
with_gradients("LRN", lambda x: nn.lrn(x, 2, 1.0, 0.3, 0.75), ["float32"], Sample(2, 5, 6, 16))
with_gradients("CTCLoss", ctc, ["float32"], Sample(9, 3, 5))

NO_KERNEL = [
    "Could not find device",
    "Could not find valid device",
    "Could not satisfy",
    "No registered",
    "Value for attr",
]
# Before 2.10, TensorFlow compiles only with the ROCm in /opt that it was built with.
if tuple(map(int, tf.__version__.split(".")[:2])) < (2, 10):
    NO_KERNEL.append("JIT compilation failed")


def run(device, operation, inputs):
    """The results, or None if the wheel has no kernel."""
    try:
        with tf.device(device):
            results = tf.nest.flatten(operation(*map(tf.identity, inputs)))
    except tf.errors.OpError as error:
        if any(text in error.message for text in NO_KERNEL):
            return None
        raise
    assert all(result.device.endswith(device) for result in results), [result.device for result in results]
    return [result.numpy() for result in results]


def agrees(name, dtype):
    """False if either device has no kernel."""
    operation, _, samples, slack = CASES[name]
    random = np.random.RandomState(zlib.crc32(name.encode()))
    inputs = [sample.make(random, dtype) if isinstance(sample, Sample) else sample for sample in samples]
    wanted = run("CPU:0", operation, inputs)
    found = wanted and run("GPU:0", operation, inputs)
    for got, want in zip(found or [], wanted or []):
        assert (got.shape, got.dtype) == (want.shape, want.dtype), (got.shape, got.dtype)
        if want.dtype.kind in "fc":
            # Sums cancel, so an error is judged by the typical size too.
            tolerance = slack * max(TOLERANCES[want.dtype.name], TOLERANCES.get(dtype, 0))
            got, want = got.astype(complex), want.astype(complex)
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * np.mean(abs(want)))
        else:
            np.testing.assert_array_equal(got, want)
    return bool(found)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--all-types", action="store_true")
    parser.add_argument("--at-least", type=int, default=1)
    parser.add_argument("--without", nargs="*", default=[])
    parser.add_argument("--only", nargs="*", default=list(CASES))
    options = parser.parse_args()
    assert tf.config.list_physical_devices("GPU"), "TensorFlow sees no GPU"
    tf.config.set_soft_device_placement(False)
    names = [name for name in options.only if name not in options.without]
    agreed, absent, failed = [], [], 0
    for name in names:
        for dtype in CASES[name][1][: None if options.all_types else 1]:
            try:
                (agreed if agrees(name, dtype) else absent).append(name)
            except (AssertionError, tf.errors.OpError) as error:
                failed += 1
                print(f"FAIL {name} {dtype}: {' '.join(str(error).split())[:400]}", flush=True)
    print("No kernel:", *sorted(set(absent) - set(agreed)))
    print(f"{len(set(agreed))} operations agree in {len(agreed)} cases; {len(absent)} have no kernel; {failed} failed")
    return failed > 0 or len(set(agreed)) < options.at_least


if __name__ == "__main__":
    sys.exit(main())
