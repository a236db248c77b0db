"""Holds CuPy against NumPy. It compiles its kernels with hiprtc, and its random numbers are AMD's."""

import cupy
import numpy
from compare import normal, require_close

VECTOR = normal(1 << 14)
MATRIX = normal(48, 48) + 9 * numpy.eye(48, dtype=numpy.float32)
CASES = {
    "elementwise": lambda module, vector, matrix: module.exp(vector) * 2 + 1,
    "reduction": lambda module, vector, matrix: matrix.sum(axis=0),
    "sort": lambda module, vector, matrix: module.sort(vector),
    "product": lambda module, vector, matrix: matrix @ matrix,
    "fft": lambda module, vector, matrix: module.fft.fft2(matrix),
    "solve": lambda module, vector, matrix: module.linalg.solve(matrix, matrix[0]),
    "eigenvalues": lambda module, vector, matrix: module.linalg.eigvalsh(matrix + matrix.T),
}

for name, case in CASES.items():
    require_close(name, case(cupy, cupy.asarray(VECTOR), cupy.asarray(MATRIX)).get(), case(numpy, VECTOR, MATRIX))
