"""Holds MIOpen's fusions, reductions, normalisations and recurrent networks against PyTorch on the CPU."""

import ctypes
import itertools
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_uint64, c_void_p

import torch
import torch.nn.functional as F

HIP = ctypes.CDLL("libamdhip64.so.7")
MIOPEN = ctypes.CDLL("libMIOpen.so.1")
TYPES = {torch.half: 0, torch.float: 1, torch.int: 2, torch.int8: 3, torch.bfloat16: 5, torch.double: 6}
TOLERANCES = {torch.half: 2e-3, torch.bfloat16: 2e-2}
ONE = byref(c_float(1))
ZERO = byref(c_float(0))
NO_WORKSPACE = (None, c_size_t(0))
SPATIAL = 1
RELU = 3
EPSILON = 1e-3


def call(name, *arguments):
    """A tensor stands for its descriptor and its address."""
    flat = (part for argument in arguments for part in (argument if isinstance(argument, Tensor) else [argument]))
    assert getattr(MIOPEN, f"miopen{name}")(*flat) == 0, name


def create(kind, *arguments):
    made = c_void_p()
    call(f"Create{kind}", byref(made), *arguments)
    return made


def ints(values):
    return (c_int * len(values))(*values)


class Tensor:
    """A copy on the device, with the same strides."""

    def __init__(self, values):
        self.host = values.detach().clone()
        self.size = c_size_t(self.host.nbytes)
        self.descriptor = create("TensorDescriptor")
        lens = ints(self.host.shape)
        call("SetTensorDescriptor", self.descriptor, TYPES[values.dtype], values.dim(), lens, ints(self.host.stride()))
        self.address = c_void_p()
        assert HIP.hipMalloc(byref(self.address), self.size) == 0
        assert HIP.hipMemcpyHtoD(self.address, c_void_p(self.host.data_ptr()), self.size) == 0

    def __iter__(self):
        return iter((self.descriptor, self.address))

    def read(self):
        assert HIP.hipMemcpyDtoH(c_void_p(self.host.data_ptr()), self.address, self.size) == 0
        return self.host.clone()

    def check(self, expected):
        tolerance = TOLERANCES.get(self.host.dtype, 2e-5) if self.host.is_floating_point() else 0
        expected = expected.detach().double().reshape(self.host.shape)
        torch.testing.assert_close(self.read().double(), expected, rtol=0, atol=tolerance * expected.abs().max().item())


HANDLE = create("")


def result(like, dtype=None):
    return Tensor(torch.full_like(like, 99, dtype=dtype))


def addresses(*tensors):
    return [tensor.address for tensor in tensors]


def convolution(pad, stride, groups):
    descriptor = create("ConvolutionDescriptor")
    call("InitConvolutionDescriptor", descriptor, 0, pad, pad, stride, stride, 1, 1)
    call("SetConvolutionGroupCount", descriptor, groups)
    return descriptor


def relu():
    descriptor = create("ActivationDescriptor")
    call("SetActivationDescriptor", descriptor, RELU, *[c_double(0)] * 3)
    return descriptor


class Plan:
    def __init__(self, x):
        self.x = Tensor(x)
        self.plan = create("FusionPlan", 0, self.x.descriptor)
        self.arguments = create("OperatorArgs")

    def add(self, kind, description, setter, arguments):
        operation = c_void_p()
        call(f"CreateOp{kind}", self.plan, byref(operation), *description)
        call(f"SetOpArgs{setter}", self.arguments, operation, ONE, ZERO, *arguments)

    def check(self, expected):
        y = result(expected, self.x.host.dtype)
        call("CompileFusionPlan", HANDLE, self.plan)
        call("ExecuteFusionPlan_v2", HANDLE, self.plan, self.x, y, self.arguments, *NO_WORKSPACE)
        y.check(expected)


def fused_convolutions():
    layouts = (torch.contiguous_format, torch.channels_last)
    for dtype, layout, groups in itertools.product((torch.float, torch.half, torch.bfloat16), layouts, (1, 24)):
        x = torch.randn(3, 24, 19, 17).to(dtype, memory_format=layout)
        w = torch.randn(48, 24 // groups, 3, 3).to(dtype, memory_format=layout)
        bias, scale, shift, mean, variance = torch.rand(5, 1, 48, 1, 1)
        product = F.conv2d(x.float(), w.float(), padding=1, groups=groups)
        parameters = [Tensor(values) for values in (scale, shift, mean, variance)]
        conv = convolution(1, 1, groups)
        plan = Plan(x)
        plan.add("ConvForward", [conv, Tensor(w).descriptor], "ConvForward", addresses(Tensor(w)))
        plan.add("BiasForward", [Tensor(bias).descriptor], "BiasForward", addresses(Tensor(bias)))
        inference = [*addresses(*parameters), c_double(EPSILON)]
        plan.add("BatchNormInference", [SPATIAL, parameters[0].descriptor], "BatchNormInference", inference)
        plan.add("ActivationForward", [RELU], "ActivForward", [c_double(0)] * 3)
        statistics = (values.flatten() for values in (mean, variance, scale, shift))
        plan.check(F.batch_norm(product + bias, *statistics, eps=EPSILON).relu())

        z = torch.randn_like(product).to(dtype)
        y = result(z)
        operands = (Tensor(x), Tensor(w), conv, 0, *NO_WORKSPACE, byref(c_float(0.5)), Tensor(z), Tensor(bias))
        call("ConvolutionBiasActivationForward", HANDLE, ONE, *operands, relu(), y)
        y.check((product + 0.5 * z + bias).relu())


def fused_batch_normalisation():
    x = torch.randn(4, 10, 9, 7, requires_grad=True)
    scale, bias = (torch.rand(10, requires_grad=True) for _ in range(2))
    running = [torch.rand(10), torch.rand(10)]
    before = [values.clone() for values in running]
    y = F.batch_norm(x, *running, scale, bias, True, 0.1, EPSILON).relu()
    dy = torch.randn_like(y)
    gradients = torch.autograd.grad(y, (x, scale, bias), dy)
    for is_plan in (True, False):
        parameters = addresses(Tensor(scale), Tensor(bias))
        moving = [Tensor(values) for values in before]
        saved = addresses(result(scale), result(scale))
        dx, *results = (result(gradient) for gradient in gradients)
        if is_plan:
            plan = Plan(x)
            training = [*parameters, *saved, *addresses(*moving), c_double(0.1), c_double(EPSILON)]
            plan.add("BatchNormForward", [SPATIAL, True], "BatchNormForward", training)
            plan.add("ActivationForward", [RELU], "ActivForward", [c_double(0)] * 3)
            plan.check(y)
            plan = Plan(dy)
            backward = [Tensor(x).address, *parameters, *addresses(*results), *saved]
            plan.add("BatchNormBackward", [SPATIAL], "BatchNormBackward", backward)
            plan.add("ActivationBackward", [RELU], "ActivBackward", [Tensor(y).address, None, *[c_double(0)] * 3])
            plan.check(gradients[0])
        else:
            first = (HANDLE, SPATIAL, ONE, ZERO)
            parameters = [Tensor(scale).descriptor] * 4 + parameters
            last = (c_double(EPSILON), *saved, relu())
            output = result(y)
            training = (*parameters, c_double(0.1), *addresses(*moving), *last)
            call("BatchNormForwardTrainingActivation", *first, Tensor(x), output, *training)
            output.check(y)
            data = (Tensor(x), Tensor(dy), dx)
            call("BatchNormBackwardActivation", *first, ONE, ZERO, *data, *parameters, *addresses(*results), *last)
            dx.check(gradients[0])
        for tensor, expected in zip(moving + results, running + list(gradients[1:])):
            tensor.check(expected)


class Argument(ctypes.Structure):
    _fields_ = [("id", ctypes.c_uint), ("descriptor", c_void_p), ("buffer", c_void_p)]


def solve(problem, inputs, output_id, expected, scalars=()):
    """Every solution must give the result."""
    tensors = {**{number: Tensor(values) for number, values in inputs.items()}, output_id: result(expected)}
    for number, tensor in tensors.items():
        call("SetProblemTensorDescriptor", problem, number, tensor.descriptor)
    solutions = (c_void_p * 8)()
    count = c_size_t()
    call("FindSolutions", HANDLE, problem, None, solutions, byref(count), c_size_t(8))
    assert count.value > 0
    for solution in solutions[: count.value]:
        tensors[output_id] = result(expected)
        arguments = [Argument(number, None, tensor.address) for number, tensor in tensors.items()]
        arguments += [Argument(number, None, ctypes.addressof(value)) for number, value in scalars]
        listed = (Argument * len(arguments))(*arguments)
        call("RunSolution", HANDLE, c_void_p(solution), c_size_t(len(listed)), listed, *NO_WORKSPACE)
        tensors[output_id].check(expected)


def find_2():
    x = torch.randn(2, 12, 11, 13, requires_grad=True)
    w = torch.randn(8, 6, 3, 3, requires_grad=True)
    y = F.conv2d(x, w, stride=2, padding=1, groups=2)
    dy = torch.randn_like(y)
    dx, dw = torch.autograd.grad(y, (x, w), dy)
    conv = convolution(1, 2, 2)
    solve(create("ConvProblem", conv, 0), {1: x, 2: w}, 3, y)
    solve(create("ConvProblem", conv, 1), {2: w, 3: dy}, 1, dx)
    solve(create("ConvProblem", conv, 2), {1: x, 3: dy}, 2, dw)
    solve(create("ActivationProblem", relu(), 1), {37: y, 38: y.relu(), 40: dy}, 39, dy * (y > 0))
    solve(create("BiasProblem", 1), {42: dy}, 43, dy.sum((0, 2, 3), keepdim=True))

    softmax = create("SoftmaxDescriptor")
    call("SetSoftmaxDescriptor", softmax, c_float(1), c_float(0), 1, 1)
    shares = y.softmax(1)
    solve(create("SoftmaxProblem", softmax, 0), {44: y}, 45, shares)
    solve(create("SoftmaxProblem", softmax, 1), {45: shares, 47: dy}, 46, torch.autograd.grad(shares, y, dy)[0])

    mean, variance, scale, bias = torch.rand(4, 8)
    problem = create("BatchnormProblem", SPATIAL, False, 4)
    call("FuseProblems", problem, create("ActivationProblem", relu(), 0))
    inputs = {48: y, 54: scale, 56: mean, 57: variance, 58: bias}
    expected = F.batch_norm(y, mean, variance, scale, bias, eps=EPSILON).relu()
    solve(problem, inputs, 38, expected, [(1 << 31 | 3, c_double(EPSILON))])


def bytes_convolution():
    x = torch.randint(-128, 128, (2, 256, 9, 9), dtype=torch.int8)
    w = torch.randint(-128, 128, (20, 256, 3, 3), dtype=torch.int8)
    expected = F.conv2d(x.double(), w.double(), padding=1)
    for dtype in (torch.int, torch.float):
        y = result(expected, dtype)
        call("ConvolutionForward", HANDLE, ONE, Tensor(x), Tensor(w), convolution(1, 1, 1), 0, ZERO, y, *NO_WORKSPACE)
        y.check(expected)


def reductions():
    norm = torch.linalg.vector_norm
    functions = [
        torch.sum,
        lambda x, axes, keepdim: x.log().sum(axes, keepdim).exp(),
        torch.amin,
        torch.amax,
        lambda x, axes, keepdim: norm(x, torch.inf, axes, keepdim),
        torch.mean,
        lambda x, axes, keepdim: norm(x, 1, axes, keepdim),
        lambda x, axes, keepdim: norm(x, 2, axes, keepdim),
    ]
    descriptor = create("ReduceTensorDescriptor")
    x = torch.randn(5, 33, 7, 20)
    for (operation, function), axes in itertools.product(enumerate(functions), [(0,), (1, 3), (2, 3), (0, 1, 2, 3)]):
        values = (x / 50).exp() if operation == 1 else x
        expected = function(values.double(), axes, True)
        y = result(expected, torch.float)
        call("SetReduceTensorDescriptor", descriptor, operation, 1, 0, 0, 0)
        call("ReduceTensor", HANDLE, descriptor, *NO_WORKSPACE, *NO_WORKSPACE, ONE, Tensor(values), ZERO, y)
        y.check(expected)
    for axis in range(4):
        least, places = x.min(axis)
        y = result(least)
        indices = result(places, torch.int)
        call("ReduceExtremeForward", HANDLE, Tensor(x), axis, 3, y, indices)
        y.check(least)
        indices.check(places)
        call("ArgmaxForward", HANDLE, Tensor(x), axis, indices)
        indices.check(x.argmax(axis))
        call("ReduceCalculationForward", HANDLE, 0, *NO_WORKSPACE, Tensor(x), axis, 2, y)
        y.check(x.sum(axis))
        holes = x.masked_fill(x > 1, torch.nan)
        call("SumForward", HANDLE, 1, *NO_WORKSPACE, Tensor(holes), axis, y)
        y.check(holes.nansum(axis))


def normalisations():
    epsilon = c_float(EPSILON)
    x = torch.randn(6, 12, 50, 40, requires_grad=True)
    dy = torch.randn_like(x)
    y = result(x)
    for axis in (1, 2, 3):
        lens = x.shape[axis:]
        weight, bias = (torch.randn(lens, requires_grad=True) for _ in range(2))
        expected = torch.native_layer_norm(x, lens, weight, bias, EPSILON)
        _, mean, inverse = results = [result(values) for values in expected]
        call("LayerNormForward", HANDLE, 1, Tensor(x), Tensor(weight), Tensor(bias), epsilon, axis, *results)
        gradients = [result(values) for values in (x, weight, bias)]
        inputs = (Tensor(dy), Tensor(x), Tensor(weight), mean, inverse)
        call("LayerNormBackward", HANDLE, 1, *NO_WORKSPACE, *inputs, axis, *gradients)
        for tensor, values in zip(
            results + gradients, expected + torch.autograd.grad(expected[0], (x, weight, bias), dy)
        ):
            tensor.check(values)
        inputs = (Tensor(x), Tensor(dy), Tensor(weight), Tensor(bias))
        call("AddLayerNormForward", HANDLE, 3, *inputs, epsilon, axis, y, mean, inverse)
        y.check(F.layer_norm(x + dy, lens, weight, bias, EPSILON))

    expected = F.rms_norm(x, lens, weight, EPSILON)
    call("T5LayerNormForward", HANDLE, 5, Tensor(x), Tensor(weight), epsilon, y, inverse)
    y.check(expected)
    call(
        "T5LayerNormBackward", HANDLE, 5, *NO_WORKSPACE, Tensor(dy), Tensor(x), Tensor(weight), inverse, *gradients[:2]
    )
    for tensor, values in zip(gradients, torch.autograd.grad(expected, (x, weight), dy)):
        tensor.check(values)

    weight, bias = torch.randn(2, 12)
    for groups, layout in itertools.product((1, 4, 12), (torch.contiguous_format, torch.channels_last)):
        expected = torch.native_group_norm(x, weight, bias, 6, 12, 2000, groups, EPSILON)
        results = [result(values) for values in expected]
        inputs = (Tensor(x.contiguous(memory_format=layout)), Tensor(weight), Tensor(bias))
        call("GroupNormForward", HANDLE, 1, *inputs, c_uint64(groups), epsilon, *results)
        for tensor, values in zip(results, expected):
            tensor.check(values)


def dropout_descriptor(rate):
    size = c_size_t()
    call("DropoutGetStatesSize", HANDLE, byref(size))
    states = Tensor(torch.zeros(size.value, dtype=torch.int8))
    descriptor = create("DropoutDescriptor")
    call("SetDropoutDescriptor", descriptor, HANDLE, c_float(rate), states.address, size, c_uint64(7), False, False, 0)
    return descriptor


def dropout():
    x = Tensor(torch.randn(30, 1000))
    y = result(x.host)
    mask = result(x.host, torch.int8)
    call("DropoutForward", HANDLE, dropout_descriptor(0.3), x.descriptor, x, y, mask.address, mask.size)
    assert abs(mask.read().float().mean() - 0.7) < 0.01
    y.check(torch.ops.aten.native_dropout_backward(x.host, mask.read().bool(), 1 / 0.7))


class Network:
    """Two layers in both directions, on sequences that are padded, with the batch first."""

    LENGTHS = [3, 7, 1, 5, 7, 2] * 5
    STEPS = 8
    HIDDEN = 16
    # MIOpen's number for each cell, and where its gates are among PyTorch's.
    CELLS = {torch.nn.RNN: (1, [0]), torch.nn.LSTM: (2, [0, 1, 3, 2]), torch.nn.GRU: (3, [1, 0, 2])}

    def __init__(self, cell, rate):
        self.descriptor = create("RNNDescriptor")
        call("SetRNNDescriptor_V2", self.descriptor, self.HIDDEN, 2, dropout_descriptor(rate), 0, 1, cell, 1, 0, 1)
        self.rows = create("SeqTensorDescriptor")
        lens = (self.STEPS, len(self.LENGTHS), 2 * self.HIDDEN)
        call("SetRNNDataSeqTensorDescriptor", self.rows, 1, 3, *lens, ints(self.LENGTHS), ZERO)
        size = c_size_t()
        call("GetRNNTempSpaceSizes", HANDLE, self.descriptor, self.rows, 0, None, byref(size))
        self.spaces = (*NO_WORKSPACE, Tensor(torch.zeros(size.value // 4)).address, size)

    @staticmethod
    def flatten(layers, gates, of=lambda parameter: parameter):
        names = [
            (layer, f"{kind}_{side}_l0{way}")
            for kind, layer, side, way in itertools.product(("weight", "bias"), layers, ("ih", "hh"), ("", "_reverse"))
        ]
        return torch.cat([of(getattr(layer, name)).view(len(gates), -1)[gates].flatten() for layer, name in names])

    def forward(self, x, w, first):
        y = result(x)
        last = [result(state) for state in first]
        states = [part for old, new in zip(first, last) for part in (Tensor(old), new.address)]
        weights = Tensor(w)
        data = (self.rows, Tensor(x).address, *states, self.rows, y.address, weights.address, weights.size)
        call("RNNForward", HANDLE, self.descriptor, 0, *data, *self.spaces)
        return y, last


def dropout_factors(rate):
    """With the same seed, a network whose first layer gives ones, and whose second passes them on, shows them."""
    hidden = Network.HIDDEN
    layers = [torch.nn.RNN(2 * hidden, hidden, bidirectional=True).requires_grad_(False) for _ in range(2)]
    for parameter in itertools.chain(*(layer.parameters() for layer in layers)):
        parameter.zero_()
    for way, half in zip(("", "_reverse"), torch.eye(2 * hidden).chunk(2)):
        getattr(layers[0], f"bias_ih_l0{way}").fill_(1)
        getattr(layers[1], f"weight_ih_l0{way}").copy_(half)
    x = torch.zeros(len(Network.LENGTHS), Network.STEPS, 2 * hidden)
    first = torch.zeros(2, 4, len(x), hidden)
    return Network(0, rate).forward(x, Network.flatten(layers, [0]), first)[0].read()


def recurrent_networks():
    rnn = torch.nn.utils.rnn
    hidden = Network.HIDDEN
    for (kind, (cell, gates)), rate in itertools.product(Network.CELLS.items(), (0, 0.4)):
        factors = dropout_factors(rate)
        assert abs((factors[1, :7] == 0).float().mean() - rate) < 0.1
        layers = [kind(2 * hidden, hidden, bidirectional=True) for _ in range(2)]
        x = torch.randn_like(factors).requires_grad_()
        first = torch.randn(2, 4, len(x), hidden, requires_grad=True)
        used = 2 if kind is torch.nn.LSTM else 1
        y = x
        last = []
        for layer, states, factor in zip(layers, first.chunk(2, 1), (1, factors)):
            packed = rnn.pack_padded_sequence(y * factor, Network.LENGTHS, True, False)
            packed, states = layer(packed, tuple(states) if used == 2 else states[0])
            y = rnn.pad_packed_sequence(packed, True, total_length=Network.STEPS)[0]
            last.append(torch.stack(states) if used == 2 else states[None])
        last = torch.cat(last, 1)
        dy = torch.randn_like(x)
        d_last = torch.randn_like(first)
        torch.autograd.backward((y, last), (dy, d_last[:used]))

        network = Network(cell, rate)
        w = Network.flatten(layers, gates)
        output, last_states = network.forward(x, w, first)
        dx = result(x)
        dw = result(w)
        d_first = [result(state) for state in first]
        hx, cx = (Tensor(state) for state in first)
        dhy, dcy = addresses(*(Tensor(state) for state in d_last))
        states = (hx, dhy, d_first[0].address, cx, dcy, d_first[1].address)
        rows = network.rows
        data = (rows, output.address, Tensor(dy).address, *states, rows, dx.address, Tensor(w).address, dw.size)
        call("RNNBackwardSeqData", HANDLE, network.descriptor, *data, *network.spaces)
        data = (rows, Tensor(x).address, hx, rows, output.address, dw.address, dw.size)
        call("RNNBackwardWeightsSeqTensor", HANDLE, network.descriptor, *data, *network.spaces)
        output.check(y)
        dx.check(x.grad)
        dw.check(Network.flatten(layers, gates, lambda parameter: parameter.grad))
        for which in range(used):
            last_states[which].check(last[which])
            d_first[which].check(first.grad[which])
        if rate:
            assert not torch.equal(network.forward(x, w, first)[0].read(), output.read()), "each call draws anew"


torch.manual_seed(0)
fused_convolutions()
fused_batch_normalisation()
find_2()
bytes_convolution()
reductions()
normalisations()
dropout()
recurrent_networks()
