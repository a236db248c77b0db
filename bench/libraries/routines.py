"""The calls that `blas.py` times. One list of arguments serves both BLAS's Fortran function and rocBLAS's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

# NumPy is there only once the benchmark has restarted in its peer's Python, so its types cannot be named.
Array = Any

# NumPy's types, by the letters in the routines' names. It has no bfloat16, so those are kept as their bits.
DTYPES = {"s": "f4", "d": "f8", "c": "c8", "z": "c16", "h": "f2", "bf": "u2", "i8": "i1", "i32": "i4"}
ROCBLAS_TYPES = {"h": 150, "s": 151, "i8": 160, "i32": 162, "bf": 168}


@dataclass
class Case:
    routine: str
    letter: str
    sizes: tuple[int, ...]
    operations: str = ""

    @property
    def label(self) -> str:
        words = [self.letter + self.routine, self.operations, "x".join(map(str, self.sizes))]
        return " ".join(filter(None, words))


@dataclass
class Letter:
    kind: str
    letter: str


@dataclass
class Scalar:
    value: float
    dtype: str


@dataclass
class OnlyFor:
    side: str
    argument: object


@dataclass
class Matrix:
    """It holds small whole numbers, which every type has."""

    letter: str
    rows: int
    columns: int = 1
    # It is symmetric, with a large diagonal.
    is_definite: bool = False

    def values(self, numpy: ModuleType) -> Array:
        random = numpy.random.default_rng(self.rows + self.columns)
        parts = 2 if self.letter in "cz" else 1
        values = random.integers(-8, 9, (self.columns, self.rows * parts), "i1").astype("f4")
        if self.is_definite:
            values += values.T.copy() + 16 * self.rows * numpy.eye(self.rows, dtype="f4")
        if parts == 2:
            values = values.view("c8")
        if self.letter == "bf":
            values = values.view("u4") >> 16
        return values.astype(DTYPES[self.letter]).T

    def numbers(self, numpy: ModuleType, values: Array) -> Array:
        return (values.astype("u4") << numpy.uint32(16)).view("f4") if self.letter == "bf" else values


@dataclass
class Call:
    peer: str
    rukh: str
    arguments: list[object]
    result: Matrix
    # An input that the call overwrites.
    spoilt: Matrix | None = None


def of_peer(*arguments: object) -> list[object]:
    return [OnlyFor("peer", argument) for argument in arguments]


def of_rukh(*arguments: object) -> list[object]:
    return [OnlyFor("rukh", argument) for argument in arguments]


def factors(letter: str) -> list[Scalar]:
    return [Scalar(1, DTYPES[letter]), Scalar(0, DTYPES[letter])]


def gemm(case: Case, is_rukh: bool) -> Call:
    """OpenBLAS gets singles in place of the narrower types, and is not charged for converting them."""
    m, n, k = case.sizes
    is_narrow = case.letter in ("h", "bf", "i8")
    letter = "s" if is_narrow and not is_rukh else case.letter
    output = "i32" if letter == "i8" else letter
    compute = "s" if letter in ("h", "bf") else output
    a = Matrix(letter, m, k) if case.operations[0] == "N" else Matrix(letter, k, m)
    b = Matrix(letter, k, n) if case.operations[1] == "N" else Matrix(letter, n, k)
    c = Matrix(output, m, n)
    one, zero = factors(compute)
    start = [*(Letter("operation", it) for it in case.operations), m, n, k, one]
    if letter == compute:
        return Call(f"{letter}gemm", f"rocblas_{letter}gemm", [*start, a, a.rows, b, b.rows, zero, c, m], c)
    a_with_type, b_with_type, c_with_type = ([it, ROCBLAS_TYPES[it.letter], it.rows] for it in (a, b, c))
    arguments = [*start, *a_with_type, *b_with_type, zero, *c_with_type, *c_with_type, ROCBLAS_TYPES[compute], 0, 0, 0]
    return Call("", "rocblas_gemm_ex", arguments, c)


def named(case: Case, library: str, arguments: list[object], result: Matrix, spoilt: Matrix | None = None) -> Call:
    return Call(case.letter + case.routine, f"{library}_{case.letter}{case.routine}", arguments, result, spoilt)


def gemv(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    one, zero = factors(case.letter)
    y = Matrix(case.letter, n)
    inputs = [Matrix(case.letter, n, n), n, Matrix(case.letter, n), 1]
    return named(case, "rocblas", [Letter("operation", case.operations), n, n, one, *inputs, zero, y, 1], y)


def syrk(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    one, zero = factors(case.letter)
    c = Matrix(case.letter, n, n)
    letters = [Letter("fill", "L"), Letter("operation", case.operations)]
    return named(case, "rocblas", [*letters, n, n, one, Matrix(case.letter, n, n), n, zero, c, n], c)


def trsm(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    a = Matrix(case.letter, n, n, is_definite=True)
    b = Matrix(case.letter, n, n)
    letters = [Letter("side", "L"), Letter("fill", "L"), Letter("operation", case.operations), Letter("diagonal", "N")]
    return named(case, "rocblas", [*letters, n, n, factors(case.letter)[0], a, n, b, n], b, b)


def getrf(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    a = Matrix(case.letter, n, n, is_definite=True)
    return named(case, "rocsolver", [n, n, a, n, Matrix("i32", n), Matrix("i32", 1)], a, a)


def potrf(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    a = Matrix(case.letter, n, n, is_definite=True)
    return named(case, "rocsolver", [Letter("fill", "L"), n, a, n, Matrix("i32", 1)], a, a)


def workspace(letter: str, size: int) -> list[object]:
    return of_peer(Matrix(letter, size), size)


def syevd(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    a = Matrix(case.letter, n, n)
    values = Matrix(case.letter, n)
    work = [*of_rukh(Matrix(case.letter, n)), *workspace(case.letter, 3 * n * n + 100 * n), *workspace("i32", 6 * n)]
    arguments = [Letter("eigen", "V"), Letter("fill", "L"), n, a, n, values, *work, Matrix("i32", 1)]
    return named(case, "rocsolver", arguments, values, a)


def gesvd(case: Case, _: bool) -> Call:
    (n,) = case.sizes
    out_of_place = 201
    a = Matrix(case.letter, n, n)
    values = Matrix(case.letter, n)
    vectors = [Matrix(case.letter, n, n), n, Matrix(case.letter, n, n), n]
    work = [*of_rukh(Matrix(case.letter, n), out_of_place), *workspace(case.letter, 3 * n * n + 100 * n)]
    arguments = [Letter("singular", "S"), Letter("singular", "S"), n, n, a, n, values, *vectors, *work]
    return named(case, "rocsolver", [*arguments, Matrix("i32", 1)], values, a)


ROUTINES: dict[str, Callable[[Case, bool], Call]] = {
    function.__name__: function for function in (gemm, gemv, syrk, trsm, getrf, potrf, syevd, gesvd)
}


def cases(scale: float) -> Iterator[Case]:
    def scaled(*sizes: int) -> tuple[int, ...]:
        return tuple(round(size * scale) for size in sizes)

    for letter in ("s", "d", "c", "z", "h", "bf", "i8"):
        yield Case("gemm", letter, scaled(72, 72, 72), "NN")
        yield Case("gemm", letter, scaled(900, 900, 900), "NT")
        yield Case("gemm", letter, scaled(300, 12, 300), "NN")
        yield Case("gemm", letter, scaled(2400, 20, 2400), "TN")
    for letter, operation in (("s", "N"), ("d", "T")):
        for routine, sizes in (("gemv", (360, 3300)), ("syrk", (88, 1100)), ("trsm", (88, 1100))):
            yield from (Case(routine, letter, (size,), operation) for size in scaled(*sizes))
    for letter in "sd":
        for routine, large in (("getrf", 1300), ("potrf", 1300), ("syevd", 650), ("gesvd", 400)):
            yield from (Case(routine, letter, (size,)) for size in scaled(56, large))
