"""Calls hipSOLVER, rocSOLVER and MIOpen's recurrent networks in the ways that TensorFlow does not, against NumPy."""

import ctypes
import itertools

import numpy as np
from numpy.testing import assert_allclose

hip, hipsolver, rocsolver, miopen = (
    ctypes.CDLL(f"lib{n}.so") for n in ("amdhip64", "hipsolver", "rocsolver", "MIOpen")
)
random = np.random.RandomState(0)
PLAIN, TRANSPOSE, ADJOINT, UPPER, LOWER, LEFT, RIGHT, VECTORS = 111, 112, 113, 121, 122, 141, 142, 202


def device(values, order="F"):
    """A copy that the device can reach."""
    values, address = np.asarray(values), ctypes.c_void_p()
    assert hip.hipHostMalloc(ctypes.byref(address), ctypes.c_size_t(values.nbytes), 0) == 0
    copy = np.ndarray(
        values.shape, values.dtype, (ctypes.c_char * values.nbytes).from_address(address.value), order=order
    )
    copy[...] = values
    return copy


def call(function, *arguments, status=0):
    words = [ctypes.c_int64(each.ctypes.data if isinstance(each, np.ndarray) else each) for each in arguments]
    assert function(*words) == status, function.__name__
    assert hip.hipDeviceSynchronize() == 0


def result(function, *arguments):
    word = np.zeros(1, np.int64)
    call(function, *arguments, word)
    return int(word[0])


def check_solver(letter, dtype):
    handle, info, is_complex = result(hipsolver.hipsolverCreate), device(np.int32([7])), letter in "CZ"
    real = np.finfo(dtype).dtype

    def solver(name, *arguments, status=0):
        name = name if is_complex else name.replace("un", "or").replace("he", "sy")
        call(getattr(hipsolver, f"hipsolver{letter}{name}"), handle, *arguments, info, status=status)
        return info[0]

    def matrix(*shape):
        return (random.randn(*shape) + (1j * random.randn(*shape) if is_complex else 0)).astype(dtype)

    def near(found, want):
        assert_allclose(found, want, atol=500 * np.finfo(dtype).eps * max(np.abs(want).max(), 1))

    a, b, pivots = matrix(9, 9), matrix(9, 4), device(np.zeros(9, np.int32))
    factors = device(a)
    assert solver("getrf", 9, 9, factors, 9, 0, 0, pivots) == 0
    for operation, applied in (PLAIN, a), (TRANSPOSE, a.T), (ADJOINT, a.conj().T):
        x = device(b)
        solver("getrs", operation, 9, 4, factors, 9, pivots, x, 9, 0, 0)
        near(applied @ x, b)
    getri = getattr(rocsolver, f"rocsolver_{letter.lower()}getri_batched")
    call(getri, handle, 9, device([factors.ctypes.data]), 9, pivots, 9, info, 1)
    near(factors @ a, np.eye(9))
    assert solver("getrf", 9, 9, device(a * (np.arange(9) != 5)), 9, 0, 0, pivots) == 6
    solver("getrf", 9, 9, factors, 8, 0, 0, pivots, status=3)

    definite = a @ a.conj().T + np.eye(9, dtype=dtype)
    for fill, triangle in (UPPER, np.triu), (LOWER, np.tril):
        root, vectors, values = device(triangle(definite)), device(triangle(a + a.conj().T)), device(np.zeros(9, real))
        assert solver("potrf", fill, 9, root, 9, 0, 0) == 0
        near(root.conj().T @ root if fill == UPPER else root @ root.conj().T, definite)
        assert solver("heevd", VECTORS, fill, 9, vectors, 9, values, 0, 0) == 0
        near(values, np.linalg.eigvalsh(a + a.conj().T))
        near(vectors * values @ vectors.conj().T, a + a.conj().T)
    assert solver("potrf", LOWER, 9, device(np.diag(2 - np.arange(9)).astype(dtype)), 9, 0, 0) == 3

    factors, scales, q = device(b), device(np.zeros(4, dtype)), device(np.zeros((9, 9), dtype))
    solver("geqrf", 9, 4, factors, 9, scales, 0, 0)
    q[:, :4] = factors
    solver("ungqr", 9, 9, 4, q, 9, scales, 0, 0)
    near(q @ np.triu(factors), b)
    near(q @ q.conj().T, np.eye(9))
    for side, operation in itertools.product((LEFT, RIGHT), (PLAIN, ADJOINT if is_complex else TRANSPOSE)):
        product, applied = device(a), q if operation == PLAIN else q.conj().T
        solver("unmqr", side, operation, 9, 9, 4, factors, 9, scales, product, 9, 0, 0)
        near(product, applied @ a if side == LEFT else a @ applied)

    for whole in b, b.T, matrix(7, 2) @ matrix(2, 5), np.ones((4, 4), dtype), np.zeros((3, 2), dtype):
        (m, n), k = whole.shape, min(whole.shape)
        u, v, values = device(np.zeros((m, m), dtype)), device(np.zeros((n, n), dtype)), device(np.zeros(k, real))
        assert solver("gesvd", ord("A"), ord("A"), m, n, device(whole), m, values, u, m, v, n, 0, 0, 0) == 0
        near(values, np.linalg.svd(whole, compute_uv=False))
        near(u[:, :k] * values @ v[:k], whole)
        near(u @ u.conj().T, np.eye(m))
        near(v @ v.conj().T, np.eye(n))


class Network:
    """Two layers of LSTM in both directions, with an input and a state of 4."""

    def __init__(self, skips_input):
        self.handle, self.own = result(miopen.miopenCreate), result(miopen.miopenCreateRNNDescriptor)
        call(miopen.miopenSetRNNDescriptor, self.own, 4, 2, skips_input, 1, 2, 1, 0, 1)

    def steps(self, batches):
        descriptors = np.array([result(miopen.miopenCreateTensorDescriptor) for _ in batches])
        for descriptor, batch in zip(descriptors, batches):
            call(miopen.miopenSetTensorDescriptor, descriptor, 1, 2, np.int32([batch, 4]), 0)
        return descriptors

    def run(self, batches, x, hx, w):
        """Gives y, hy, dx, dhx and dw, for a loss of half of the squares of the first two."""
        steps = self.steps(batches)
        first = self.handle, self.own, len(batches), steps
        size = result(miopen.miopenGetRNNTrainingReserveSize, *first)
        last = 0, 0, device(np.zeros(size, np.uint8)), size
        x, hx, w, y = (device(each, "C") for each in (x, hx, w, np.zeros((len(x), 8), np.float32)))
        hy, dx, dhx, dw = (device(each, "C") for each in (hx, x, hx, w))
        call(miopen.miopenRNNForwardTraining, *first, x, 0, hx, 0, 0, 0, w, 0, y, 0, hy, 0, 0, *last)
        call(
            miopen.miopenRNNBackwardData,
            *first,
            y,
            0,
            y,
            0,
            hy,
            0,
            0,
            0,
            w,
            0,
            hx,
            0,
            0,
            steps,
            dx,
            0,
            dhx,
            0,
            0,
            *last,
        )
        call(miopen.miopenRNNBackwardWeights, *first, x, 0, hx, 0, y, 0, dw, *last)
        return y, hy, dx, dhx, dw


def check_packed_sequences():
    """Sequences of unlike lengths give together what each gives alone. To skip the input is to multiply it by 1."""
    lengths = np.sort(random.randint(1, 7, 40))[::-1]
    owners = np.concatenate([np.flatnonzero(lengths > step) for step in range(lengths[0])])
    x, hx, rest = (random.uniform(-0.7, 0.7, shape).astype("f4") for shape in [(len(owners), 4), (4, 40, 4), 640])
    skipping, plain = Network(True), Network(False)
    y, hy, dx, dhx, dw = skipping.run([(lengths > step).sum() for step in range(lengths[0])], x, hx, rest)

    w, total = device(np.concatenate([np.zeros(128, "f4"), rest])), 0
    step, piece = plain.steps([1, 4])
    for direction, gate in itertools.product(range(2), range(4)):
        call(
            miopen.miopenSetRNNLayerParam,
            plain.handle,
            plain.own,
            direction,
            step,
            0,
            w,
            gate,
            piece,
            device(np.eye(4, dtype="f4")),
        )
    assert result(miopen.miopenGetRNNLayerBiasOffset, plain.own, 3, step, 7, piece) == len(w) - 4
    for index, length in enumerate(lengths):
        *alone, own_dw = plain.run([1] * length, x[owners == index], hx[:, [index]], w)
        for found, want in zip([y[owners == index], hy[:, [index]], dx[owners == index], dhx[:, [index]]], alone):
            assert_allclose(found, want, atol=1e-5)
        total += own_dw[128:]
    assert_allclose(dw, total, atol=1e-4)
    assert np.abs(dw).min() > 0


if __name__ == "__main__":
    for kind in zip("SDCZ", (np.float32, np.float64, np.complex64, np.complex128)):
        check_solver(*kind)
    check_packed_sequences()
