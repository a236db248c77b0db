"""Holds what tf_to_kernel makes against TensorFlow's own CPU kernels, and against NumPy for types that those lack.

Usage: rukh run --gpu TARGET python generated_kernels.py TARGET|cpu [--all-types] [OPERATION...]
"""

import ctypes
import itertools
import math
import os
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

tf.config.set_visible_devices([], "GPU")
np.seterr(all="ignore")
random = np.random.RandomState(0)

FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
SIGNED = {f"i{bits}": getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)}
INTEGERS = {**SIGNED, **{f"ui{bits}": getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)}}
BOOL = {"i1": np.bool_}
NUMBERS = {**FLOATS, **INTEGERS}
ANY = {**NUMBERS, **BOOL}

FUNCTIONS = """Acos Acosh Asin Asinh Atan Atanh Cos Cosh Digamma Elu Erf Erfc Exp Expm1 Lgamma Log Log1p Rsqrt Selu
    Sigmoid Sin Sinh Softplus Softsign Tan Tanh Atan2 Polygamma Pow Xlog1py Xlogy Zeta""".split()
# By their numbers of operands and their types.
OPERATIONS = [
    (1, FLOATS, FUNCTIONS[: FUNCTIONS.index("Atan2")] + "Ceil Floor IsFinite IsInf IsNan Rint Sqrt".split()),
    (1, NUMBERS, "Abs Inv Neg Reciprocal Relu Relu6 Round Sign Square".split()),
    (1, ANY, "Identity OnesLike ZerosLike".split()),
    (1, INTEGERS, ["Invert"]),
    (1, BOOL, ["LogicalNot"]),
    (2, FLOATS, "Atan2 DivNoNan MulNoNan NextAfter Polygamma Xdivy Xlog1py Xlogy Zeta".split()),
    (2, NUMBERS, "Add AddV2 Div FloorDiv FloorMod Maximum Minimum Mod Mul Pow RealDiv ReluGrad".split()),
    (2, NUMBERS, "SquaredDifference Sub TruncateDiv TruncateMod Greater GreaterEqual Less LessEqual".split()),
    (2, ANY, ["Equal", "NotEqual"]),
    (2, INTEGERS, "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift".split()),
    (2, BOOL, ["LogicalAnd", "LogicalOr"]),
    (3, ANY, ["SelectV2"]),
]
TESTS = "Equal NotEqual Greater GreaterEqual Less LessEqual IsFinite IsInf IsNan".split()


def cut(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else -1


def shift(y, bits):
    return min(max(y, 0), bits - 1)


# On Python's integers, which are then wrapped. Division by 0 is as docs/tensorflow.md has it.
ON_INTEGERS = {
    "Abs": lambda n, x: abs(x),
    "Neg": lambda n, x: -x,
    "Sign": lambda n, x: (x > 0) - (x < 0),
    "Square": lambda n, x: x * x,
    "Relu": lambda n, x: max(x, 0),
    "Relu6": lambda n, x: min(max(x, 0), 6),
    "Round": lambda n, x: x,
    "Invert": lambda n, x: ~x,
    "Sub": lambda n, x, y: x - y,
    "Mul": lambda n, x, y: x * y,
    "SquaredDifference": lambda n, x, y: (x - y) ** 2,
    "FloorDiv": lambda n, x, y: x // y if y else -1,
    "FloorMod": lambda n, x, y: x % y if y else x,
    "Pow": lambda n, x, y: pow(x, abs(y), 2**n) if y >= 0 or abs(x) == 1 else 0,
    "Maximum": lambda n, x, y: max(x, y),
    "Minimum": lambda n, x, y: min(x, y),
    "ReluGrad": lambda n, x, y: x * (y > 0),
    "BitwiseAnd": lambda n, x, y: x & y,
    "BitwiseOr": lambda n, x, y: x | y,
    "BitwiseXor": lambda n, x, y: x ^ y,
    "LeftShift": lambda n, x, y: x << shift(y, n),
    "RightShift": lambda n, x, y: x >> shift(y, n),
    **dict.fromkeys(["Add", "AddV2"], lambda n, x, y: x + y),
    **dict.fromkeys(["Inv", "Reciprocal"], lambda n, x: cut(1, x)),
    **dict.fromkeys(["Div", "RealDiv", "TruncateDiv"], lambda n, x, y: cut(x, y)),
    **dict.fromkeys(["Mod", "TruncateMod"], lambda n, x, y: x - cut(x, y) * y),
}
# TensorFlow's CPU kernels lack some of their types, flush subnormal numbers, or round them less well.
BY_NUMPY = {
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "NextAfter": np.nextafter,
    "SelectV2": np.where,
    "Identity": np.copy,
    "OnesLike": np.ones_like,
    "ZerosLike": np.zeros_like,
    "Sqrt": np.sqrt,
    "Erfc": np.vectorize(math.erfc),
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Sign": np.sign,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Square": np.square,
    "FloorMod": np.mod,
    "FloorDiv": lambda x, y: np.floor(x / y),
    "TruncateDiv": lambda x, y: np.trunc(x / y),
    "SquaredDifference": lambda x, y: np.square(x - y),
    "Relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "Relu6": lambda x: np.clip(x, 0, 6),
    "ReluGrad": lambda x, y: np.where(y > 0, x, np.zeros_like(x)),
    "DivNoNan": lambda x, y: np.where(y == 0, np.zeros_like(y), x / y),
    "MulNoNan": lambda x, y: np.where(y == 0, np.zeros_like(y), x * y),
    "Xdivy": lambda x, y: np.where(x == 0, np.zeros_like(x), x / y),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "Pow": np.power,
    **dict.fromkeys(["Add", "AddV2"], np.add),
    **dict.fromkeys(["Rint", "Round"], np.rint),
    **dict.fromkeys(["Div", "RealDiv"], np.divide),
    **dict.fromkeys(["Inv", "Reciprocal"], np.reciprocal),
    **dict.fromkeys(["Mod", "TruncateMod"], np.fmod),
}


def expected(operation, inputs):
    kind = inputs[-1].dtype
    if kind.kind in "iu" and operation in ON_INTEGERS:
        bits = kind.itemsize * 8
        exact = np.frompyfunc(lambda *xs: ON_INTEGERS[operation](bits, *xs) % 2**bits, len(inputs), 1)
        return exact(*(x.astype(object) for x in inputs)).astype(np.uint64).astype(kind)
    if operation in FUNCTIONS:
        inputs = [x.astype(np.float64) for x in inputs]
    if operation in BY_NUMPY:
        return BY_NUMPY[operation](*inputs)
    names = [argument.name for argument in op_def_registry.get(operation).input_arg]
    return getattr(tf.raw_ops, operation)(**dict(zip(names, map(tf.constant, inputs)))).numpy()


def expected_cast(x, kind):
    if x.dtype.kind != "f" or np.dtype(kind).kind not in "iu":
        return x.astype(kind)
    limits = np.iinfo(kind)
    return np.array([0 if v != v else int(min(max(v, limits.min), limits.max)) for v in x.tolist()], object).astype(
        kind
    )


def samples(kind, count, is_tame=False):
    """The special values come first."""
    if kind == np.bool_:
        return random.rand(count) < 0.5
    if np.dtype(kind).kind in "iu":
        limits = np.iinfo(kind)
        special = np.array([0, 1, 2, 3, 7, -1, -2, -7]).astype(kind), np.array([limits.min, limits.max], kind)
        rest = np.frombuffer(random.bytes(count * 8), kind)[:count] >> random.randint(limits.bits, size=count).astype(
            kind
        )
        return np.concatenate([*special, rest])[:count]
    limits = np.finfo(kind)
    special = [0.0, -0.0, 1, -1, 0.5, -2.5, 2, 3, 4, -3]
    if not is_tame:
        special += [np.inf, -np.inf, np.nan, limits.max, limits.min, limits.tiny, -limits.tiny / 4]
        # Just past the middle of two halves, where rounding by way of f32 goes wrong.
        special += [1 + 2**-11 + 2**-40]
    rest = random.standard_normal(count) * 10.0 ** random.uniform(-2, 1.3, count)
    return np.concatenate([special, rest])[:count].astype(kind)


def inputs_for(operation, count, kind):
    # Eigen's own answers at infinity and beyond its range differ from version to version.
    is_tame = operation in FUNCTIONS and operation not in BY_NUMPY
    if count == 1:
        return [samples(kind, 1500, is_tame)]
    x, y = samples(kind, 40, is_tame).reshape(40, 1), samples(kind, 37, is_tame)
    if operation == "Polygamma":
        x = np.arange(40).reshape(40, 1).astype(kind) % 8 - 1
    if operation == "Zeta":
        x[20:, 0] = np.arange(20) % 9 + 2
    return [x, y] if count == 2 else [samples(np.bool_, 3).reshape(3, 1, 1), x, y]


def mlir(name, types, result, body):
    arguments = ", ".join(f"%arg{at}: tensor<*x{ty}>" for at, ty in enumerate(types))
    return f"func.func @{name}({arguments}) -> tensor<*x{result}> {{\n{body}\nreturn %r : tensor<*x{result}>\n}}\n"


def single(name, operation, types, result):
    operands = ", ".join(f"%arg{at}" for at in range(len(types)))
    signature = ", ".join(f"tensor<*x{ty}>" for ty in types)
    body = f'%r = "tf.{operation}"({operands}) {{T = {types[-1]}, device = ""}} : ({signature}) -> tensor<*x{result}>'
    return mlir(name, types, result, body)


class Context(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int32) for name in ("error", "offered", "is_full", "launches")] + [
        ("message", ctypes.c_char * 128)
    ]


class Library:
    def __init__(self, target, text, *flags):
        with tempfile.TemporaryDirectory() as directory:
            source, made, linked = (os.path.join(directory, name) for name in ("k.mlir", "k.o", "k.so"))
            with open(source, "w") as file:
                file.write(text)
            where = "--cpu_codegen=True" if target == "cpu" else f"--arch={target}"
            subprocess.run(["tf_to_kernel", f"--input={source}", f"--output={made}", where, *flags], check=True)
            framework = os.path.join(os.path.dirname(os.path.abspath(__file__)), "framework.c")
            link = ["-shared", "-fPIC", "-Wl,-Bsymbolic,--no-undefined", "-lamdhip64", "-lm"]
            subprocess.run(["cc", framework, made, "-o", linked, *link], check=True)
            self.code = ctypes.CDLL(linked)
        self.code._mlir_ciface_tf_alloc.restype = ctypes.c_void_p

    def call(self, name, inputs, kind, is_full=False):
        """Gives the result, or None after an error. Keeps the context."""
        self.context, kept, tensors = Context(), [], []
        context, size = ctypes.byref(self.context), ctypes.c_size_t
        for x in inputs:
            memory = self.code._mlir_ciface_tf_alloc(context, size(x.size), size(x.itemsize), -1, 0, None) or 0
            ctypes.memmove(memory, x.tobytes(), x.nbytes)
            kept.append(np.array([memory, memory, 0, *x.shape, *(s // x.itemsize for s in x.strides)], np.int64))
            tensors.append((ctypes.c_int64 * 2)(x.ndim, kept[-1].ctypes.data))
        result, self.context.is_full = (ctypes.c_int64 * 2)(), is_full
        getattr(self.code, "_mlir_ciface_" + name)(result, context, *tensors)
        rank, address = result
        descriptor = list((ctypes.c_int64 * (3 + 2 * rank)).from_address(address))
        ctypes.CDLL(None).free(ctypes.c_void_p(address))
        if self.context.error:
            return None
        found = np.empty(descriptor[3 : 3 + rank], kind)
        ctypes.memmove(found.ctypes.data, descriptor[1], found.nbytes)
        assert found.size == 0 or descriptor[3 + rank :] == [s // found.itemsize for s in found.strides], descriptor
        for memory in [descriptor[0], *(int(each[0]) for each in kept)]:
            self.code._mlir_ciface_tf_dealloc(context, ctypes.c_void_p(memory))
        return found


def complaint(operation, inputs, found, want):
    if found.shape != want.shape:
        return f"the shape is {found.shape}"
    rounded = want.astype(found.dtype)
    is_right = (found == rounded) | (found != found) & (want != want)
    if operation in FUNCTIONS and found.dtype.kind == "f":
        limits = np.finfo(found.dtype)
        units, floor = (1 if found.dtype == np.float16 else 6), limits.tiny
        if operation in ("Digamma", "Lgamma", "Polygamma", "Zeta"):
            # Near their roots only the absolute error is small, in Eigen too.
            units, floor = (20000 if found.dtype == np.float64 else units), 1
        is_right |= abs(found - want) <= units * limits.eps * np.maximum(abs(want), floor)
        is_right &= np.isfinite(want) | (found == want) | (found != found) & (want != want)
    if is_right.all():
        return None
    at = tuple(np.argwhere(~is_right)[0])
    given = [np.broadcast_to(x, found.shape)[at] for x in inputs]
    return f"{(~is_right).sum()} wrong; {given} gave {found[at]!r}, not {want[at]!r}"


def check_operations(target, has_all_types, chosen):
    cases = []
    for count, types, names in OPERATIONS:
        for at, operation in enumerate(names):
            for ty in types if has_all_types else [list(types)[at % len(types)]]:
                operands = ["i1", ty, ty] if count == 3 else [ty] * count
                cases.append((operation, operands, "i1" if operation in TESTS else ty))
    pairs = list(itertools.product(ANY, ANY))
    cases += [
        ("Cast", [source], result) for source, result in (pairs if has_all_types else pairs[::13] + [("f64", "f16")])
    ]
    cases = {f"{case[0]}_{case[1][-1]}_{case[2]}": case for case in cases if not chosen or case[0] in chosen}
    text = "".join(single(name, *case) for name, case in cases.items())
    library, failed = (
        Library(target, text, "--tile_sizes=128", "--unroll_factors=1" if has_all_types else "--unroll_factors=2"),
        0,
    )
    for name, (operation, operands, result) in cases.items():
        inputs = inputs_for(operation, len(operands), ANY[operands[-1]])
        want = expected_cast(inputs[0], ANY[result]) if operation == "Cast" else expected(operation, inputs)
        found = library.call(name, inputs, ANY[result])
        reason = library.context.message.decode() if found is None else complaint(operation, inputs, found, want)
        if reason:
            failed += 1
            print(f"FAIL {name}: {reason}")
    print(
        f"{len(cases) - failed} of {len(cases)} kernels are right, for {len({c[0] for c in cases.values()})} operations"
    )
    return failed


CHAIN = """
%two = "tf.Const"() {value = dense<2.5> : tensor<f32>} : () -> tensor<f32>
%dead = "tf.Exp"(%arg1) : (tensor<*xf32>) -> tensor<*xf32>
%wide = "tf.Cast"(%arg0) {Truncate = false} : (tensor<*xi8>) -> tensor<*xf32>
%scaled = "tf.Mul"(%wide, %two) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
%r = "tf.Maximum"(%scaled, %arg2) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
"""


def check_shapes(target):
    text = single("Select", "SelectV2", ["i1", "i32", "i32"], "i32") + single("Mul", "Mul", ["f32", "f32"], "f32")
    library = Library(target, text + mlir("Chain", ["i8", "f32", "f32"], "f32", CHAIN), "--unroll_factors=3")
    for _ in range(150):
        whole = random.choice([0, 1, 2, 3, 5, 17], random.randint(6), p=[0.02, 0.18, 0.3, 0.3, 0.1, 0.1])
        shapes = [np.where(random.rand(len(whole)) < 0.3, 1, whole)[random.randint(2) :] for _ in range(3)]
        inputs = [random.randint(2, size=shapes[0]) > 0, *(random.randint(999, size=s, dtype="i4") for s in shapes[1:])]
        inputs = [np.asarray(x) for x in inputs]
        found, want = library.call("Select", inputs, np.int32), np.where(*inputs)
        assert found.shape == want.shape and (found == want).all(), shapes
        assert library.context.offered == sum(1 << at for at in (1, 2) if inputs[at].size == want.size), shapes
        assert library.context.launches == (want.size > 0 and target != "cpu"), shapes

    def product(*shapes, is_full=False):
        x, y = (random.rand(*shape).astype(np.float32) for shape in shapes)
        found = library.call("Mul", [x, y], np.float32, is_full)
        return (library.context.error, library.context.message) if found is None else (found == x * y).all()

    assert product([2, 1] * 8, [1, 2] * 8) is np.True_
    assert product([2, 1] * 9, [1, 2] * 9) == (3, b"the shapes are broadcast in too many separate pieces")
    assert product([2, 3], [2]) == product([0], [2]) == (3, b"required broadcastable shapes")
    assert product([2], [2], is_full=True) == (8, b"failed to allocate memory")
    x, unused, y = np.arange(-9, 9, dtype=np.int8), np.zeros(5, np.float32), np.float32([[-3], [4]])
    assert (library.call("Chain", [x, unused, y], np.float32) == np.maximum(x * 2.5, y)).all()

    small = [np.float32([1e-30]), np.float32([1e-10])]
    assert library.call("Mul", small, np.float32) == small[0] * small[1] > 0
    assert target == "cpu" or Library(target, text, "--enable_ftz=True").call("Mul", small, np.float32) == 0


if __name__ == "__main__":
    names = [name for name in sys.argv[2:] if name != "--all-types"]
    check_shapes(sys.argv[1])
    sys.exit(check_operations(sys.argv[1], "--all-types" in sys.argv, names) > 0)
