// rocSOLVER, hipSOLVER and hipBLAS's LAPACK functions, against residuals that the host computes.
#include "matrices.h"
#include <dirent.h>

enum { N = 111, T = 112, C = 113, UPPER = 121, LOWER = 122, UNIT = 132, LEFT = 141, RIGHT = 142, COLUMNS = 181, ROWS };
enum { ALL = 191, THIN, OVERWRITE, NO_VECTORS, VECTORS = 211, OF_TRIDIAGONAL, VALUES_ONLY, AX = 221, ABX, BAX };
enum { BY_VALUE = 232, BY_INDEX, HIP_VECTORS = 202 };
enum { INVALID_HANDLE = 1, INVALID_POINTER = 3, INVALID_SIZE = 4, INVALID_VALUE = 11 };
enum { HIP_INVALID_VALUE = 3, HIP_NOT_SUPPORTED = 7, HIP_INVALID_ENUM = 10 };

void *handle;

// A name with `|` is one for real elements, and one for complex ones.
template <class... A> int roc(std::string name, const A &...arguments) {
  size_t bar = name.find('|');
  if (bar != name.npos) name = is_complex() ? name.substr(bar + 1) : name.substr(0, bar);
  return call("rocsolver_?" + name, handle, arguments...);
}

int adjoint_code() { return is_complex() ? C : T; }

// The other triangle has this number, so that a routine which reads or writes it is found out.
const double FOREIGN = 77;

Matrix only(int uplo, const Matrix &a) {
  return MATRIX(a.rows, a.columns, (uplo == LOWER ? i >= j : i <= j) ? a(i, j) : FOREIGN);
}

Matrix triangle(int uplo, const Matrix &a) {
  EXPECT(only(uplo, a).values == a.values);
  return uplo == LOWER ? lower(a) : upper(a);
}

template <class Index> bool is_lu_of(Matrix a, const Matrix &factors, const std::vector<Index> &pivots) {
  int rank = std::min(a.rows, a.columns);
  for (int step = 0; step < int(pivots.size()); step++)
    for (int j = 0; j < a.columns; j++) std::swap(a(step, j), a(pivots[step] - 1, j));
  Matrix l = MATRIX(a.rows, rank, i > j ? factors(i, j) : i == j);
  Matrix u = upper(corner(factors, rank, a.columns));
  return largest(l) < 1.5 && agree(l * u, a, largest(u));
}

void lu(int m, int n) {
  Matrix a = random_matrix(m, n);
  int zero = n > 2 && m > n / 2 && m != n ? n / 2 : -1;
  if (zero >= 0) a = MATRIX(m, n, j == zero ? 0 : a(i, j));
  Device factors(a);
  Integers pivots(std::min(m, n)), info;
  OK(roc("getrf", m, n, factors, factors.ld, pivots, info));
  EXPECT(is_lu_of(a, factors.read(), pivots.read()) && info.first() == zero + 1);
  if (m != n) return;

  Matrix b = random_matrix(n, 3);
  for (int trans : {N, T, C}) {
    Device x(b);
    OK(roc("getrs", trans, n, 3, factors, factors.ld, pivots, x, x.ld));
    EXPECT(agree((trans == N ? a : trans == T ? transposed(a) : adjoint(a)) * x.read(), b, 4 * largest(x.read())));
  }
  OK(roc("getri", n, factors, factors.ld, pivots, info));
  EXPECT(agree(factors.read() * a, identity(n, n), 4 * largest(factors.read())) && info.first() == 0);
}

void cholesky(int n, int uplo) {
  Matrix a = definite(n), b = random_matrix(n, 2);
  Device factor(only(uplo, a)), x(b);
  Integers info;
  OK(roc("posv", uplo, n, 2, factor, factor.ld, x, x.ld, info));
  Matrix l = uplo == LOWER ? triangle(uplo, factor.read()) : adjoint(triangle(uplo, factor.read()));
  EXPECT(agree(l * adjoint(l), a) && agree(a * x.read(), b) && info.first() == 0);
  OK(roc("potri", uplo, n, factor, factor.ld, info));
  Matrix half = triangle(uplo, factor.read());
  EXPECT(agree(a * MATRIX(n, n, i == j ? half(i, i) : half(i, j) + conj(half(j, i))), identity(n, n)));

  a(n * 7 / 8, n * 7 / 8) = -1;
  Device indefinite(only(uplo, a));
  OK(roc("potrf", uplo, n, indefinite, indefinite.ld, info));
  EXPECT(info.first() == n * 7 / 8 + 1);
}

// Undoes the factorisation from its last block to its first.
void bunch_kaufman(int n, int uplo) {
  Matrix a = random_matrix(n, n);
  a = a + transposed(a);
  Device device(only(uplo, a));
  Integers found(n), info;
  OK(roc("sytrf", uplo, n, device, device.ld, found, info));
  auto turned = [&](int index) { return uplo == LOWER ? index : n - 1 - index; };
  Matrix stored = triangle(uplo, device.read());
  Matrix f = MATRIX(n, n, stored(turned(i), turned(j))), rebuilt(n, n);
  std::vector<int> pivots = found.read();
  for (int end = n; end > 0;) {
    int pivot = pivots[turned(end - 1)], size = pivot < 0 ? 2 : 1, first = end - size;
    Matrix l = MATRIX(n, size, i >= end ? f(i, first + j) : i == first + j);
    Matrix d = MATRIX(size, size, f(first + std::max(i, j), first + std::min(i, j)));
    rebuilt = rebuilt + l * d * transposed(l);
    int other = turned(abs(pivot) - 1);
    auto swapped = [&](int index) { return index == end - 1 ? other : index == other ? end - 1 : index; };
    rebuilt = MATRIX(n, n, rebuilt(swapped(i), swapped(j)));
    end = first;
  }
  EXPECT(agree(MATRIX(n, n, rebuilt(turned(i), turned(j))), a, largest(f)) && info.first() == 0);
}

// For m >= n. LQ gets the adjoint.
void orthogonal(int m, int n) {
  Matrix a = random_matrix(m, n);
  Device qr(a), lq(adjoint(a)), ql(a), scales{Matrix(n)};
  OK(roc("geqrf", m, n, qr, qr.ld, scales));
  Matrix factors = qr.read(), r = upper(factors);
  // LAPACK's first reflector, which fixes the signs and the form of all.
  Complex tau = scales.read()(0);
  Matrix v = MATRIX(m, 1, i ? factors(i, 0) : 1), column = corner(a, m, 1);
  Complex overlap = conj(tau) * (adjoint(v) * column)(0);
  EXPECT(agree(MATRIX(m, 1, column(i) - overlap * v(i)), corner(r, m, 1)) && r(0, 0).imag() == 0);
  EXPECT(m == 1 || r(0, 0).real() * a(0, 0).real() <= 0);
  Device left(a), right(adjoint(a));
  OK(roc("ormqr|unmqr", LEFT, adjoint_code(), m, n, n, qr, qr.ld, scales, left, left.ld));
  OK(roc("ormqr|unmqr", RIGHT, N, n, m, n, qr, qr.ld, scales, right, right.ld));
  EXPECT(agree(left.read(), r) && agree(right.read(), adjoint(r)));
  OK(roc("orgqr|ungqr", m, n, n, qr, qr.ld, scales));
  EXPECT(is_orthonormal(qr.read()) && agree(qr.read() * corner(r, n, n), a));

  OK(roc("gelqf", n, m, lq, lq.ld, scales));
  Matrix l = lower(corner(lq.read(), n, n));
  OK(roc("orglq|unglq", n, m, n, lq, lq.ld, scales));
  EXPECT(is_orthonormal(adjoint(lq.read())) && agree(l * lq.read(), adjoint(a)));

  OK(roc("geqlf", m, n, ql, ql.ld, scales));
  factors = ql.read();
  OK(roc("orgql|ungql", m, n, n, ql, ql.ld, scales));
  EXPECT(is_orthonormal(ql.read()) && agree(ql.read() * lower(MATRIX(n, n, factors(m - n + i, j))), a));
}

void least_squares(int m, int n, int trans) {
  Matrix a = random_matrix(m, n) + 4 * identity(m, n), system = trans == N ? a : adjoint(a);
  Matrix given = random_matrix(std::max(m, n), 2), b = corner(given, system.rows, 2);
  Device factors(a), result(given);
  Integers info;
  OK(roc("gels", trans, m, n, 2, factors, factors.ld, result, result.ld, info));
  Matrix x = corner(result.read(), system.columns, 2);
  EXPECT(agree(adjoint(system) * (system * x), adjoint(system) * b, m + n) && info.first() == 0);
  if (system.rows >= system.columns) return;
  // The least of all solutions is a combination of the rows: it is its own projection.
  Device again(a), weights(x);
  OK(roc("gels", trans == N ? adjoint_code() : N, m, n, 2, again, again.ld, weights, weights.ld, info));
  EXPECT(agree(adjoint(system) * corner(weights.read(), system.rows, 2), x, 1));
}

void reductions(int m, int n) {
  int rank = std::min(m, n);
  Matrix a = random_matrix(m, n);
  Device reduced(a), left_scales{Matrix(rank)}, right_scales{Matrix(rank)}, turned(a);
  Reals d(rank), e(rank);
  OK(roc("gebrd", m, n, reduced, reduced.ld, d, e, left_scales, right_scales));
  OK(roc("ormbr|unmbr", COLUMNS, LEFT, adjoint_code(), m, n, n, reduced, reduced.ld, left_scales, turned, turned.ld));
  OK(roc("ormbr|unmbr", ROWS, RIGHT, N, m, n, m, reduced, reduced.ld, right_scales, turned, turned.ld));
  Matrix on = d.read(), beside = e.read();
  auto is_beside = [&](int i, int j) { return std::max(i, j) < rank && j - i == (m >= n ? 1 : -1); };
  EXPECT(agree(turned.read(), MATRIX(m, n, i == j ? on(i) : is_beside(i, j) ? beside(std::min(i, j)) : 0)));

  for (int uplo : {LOWER, UPPER}) {
    Matrix h = hermitian(rank);
    Device q(only(uplo, h));
    Integers info;
    OK(roc("sytrd|hetrd", uplo, rank, q, q.ld, d, e, left_scales));
    triangle(uplo, q.read());
    OK(roc("orgtr|ungtr", uplo, rank, q, q.ld, left_scales));
    OK(roc("stedc", VECTORS, rank, d, e, q, q.ld, info));
    EXPECT(is_orthonormal(q.read()) && agree(h * q.read(), q.read() * diagonal(d.read()), largest(d.read())));
  }
}

bool rises(const Matrix &values) {
  return std::is_sorted(values.values.begin(), values.values.end(), [](auto x, auto y) { return x.real() < y.real(); });
}

void eigen(const Matrix &a, int uplo) {
  int n = a.rows;
  Device vectors(only(uplo, a)), again(only(uplo, a));
  Reals values(n), alone(n), work(n);
  Integers info;
  OK(roc("syevd|heevd", VECTORS, uplo, n, vectors, vectors.ld, values, work, info));
  Matrix v = vectors.read(), w = values.read();
  EXPECT(rises(w) && is_orthonormal(v) && agree(a * v, v * diagonal(w), largest(w)) && info.first() == 0);
  OK(roc("syev|heev", VALUES_ONLY, uplo, n, again, again.ld, alone, work, info));
  EXPECT(agree(alone.read(), w));
}

void some_eigenvalues(int n, int pencil, int uplo) {
  Matrix a = hermitian(n), b = definite(n);
  int first = n / 3 + 1, count = n / 2 + 1 - n / 3;
  Device da(only(uplo, a)), db(only(uplo, b)), vectors{Matrix(n, count)};
  Reals values(count);
  Integers found, info;
  // The bounds are not used, so their type does not matter.
  OK(roc("sygvdx|hegvdx", pencil, VECTORS, BY_INDEX, uplo, n, da, da.ld, db, db.ld, 0.0, 0.0, first, first + count - 1,
         found, values, vectors, vectors.ld, info));
  Matrix x = vectors.read(), scaled = x * diagonal(values.read());
  Matrix got = pencil == AX ? a * x : pencil == ABX ? a * (b * x) : b * (a * x);
  double scale = n * largest(x) * (pencil == AX ? 1 : largest(b));
  EXPECT(agree(got, pencil == AX ? b * scaled : scaled, scale) && found.first() == count && info.first() == 0);
  EXPECT(pencil == BAX || agree(adjoint(x) * b * x, identity(count, count), double(n) / count));

  // The interval has its upper end, and not its lower one.
  Device steps(MATRIX(5, 5, i == j ? 4 - i : 0));
  Reals between(5);
  auto find = [&](auto low, auto high) {
    return roc("syevdx|heevdx", VALUES_ONLY, BY_VALUE, uplo, 5, steps, steps.ld, low, high, 0, 0, found, between,
               nullptr, 1, info);
  };
  OK(is_single() ? find(1.0f, 3.0f) : find(1.0, 3.0));
  EXPECT(found.first() == 2 && between.read()(0) == 2.0 && between.read()(1) == 3.0);
}

void singular(const Matrix &a, int job) {
  int m = a.rows, n = a.columns, rank = std::min(m, n);
  Device input(a), again(a), left{Matrix(m, job == ALL ? m : rank)}, right{Matrix(job == ALL ? n : rank, n)};
  Reals values(rank), alone(rank), work(rank);
  Integers info;
  OK(roc("gesvd", job, job == ALL ? ALL : THIN, m, n, input, input.ld, values, left, left.ld, right, right.ld, work,
         201, info));
  Matrix u = job == OVERWRITE ? corner(input.read(), m, rank) : left.read(), v = right.read(), s = values.read();
  EXPECT(rises(-1 * s) && s(rank - 1).real() >= 0 && is_orthonormal(u) && is_orthonormal(adjoint(v)));
  EXPECT(agree(corner(u, m, rank) * diagonal(s) * corner(v, rank, n), a, largest(s)) && info.first() == 0);
  OK(roc("gesdd", NO_VECTORS, NO_VECTORS, m, n, again, again.ld, alone, nullptr, 1, nullptr, 1, info));
  EXPECT(agree(alone.read(), s));
}

// Repeated values, zeros, graded rows, and the ends of the type's range.
void hard_spectra(int n) {
  double huge = is_single() ? 0x1p100 : 0x1p900;
  Matrix x = random_matrix(n, 2), y = random_matrix(n, n / 2), h = hermitian(n);
  Matrix graded = MATRIX(n, n, h(i, j) * std::ldexp(1, -(i + j) / 4));
  // Wilkinson's matrices of order 21, glued together, have tight clusters of values.
  Matrix glued = MATRIX(n, n, i == j ? abs(i % 21 - 10) : abs(i - j) > 1 ? 0 : (i + j + 1) % 42 ? 1 : 0x1p-20);
  for (const Matrix &a : {Matrix(n, n), identity(n, n), MATRIX(n, n, 1), x * adjoint(x), y * adjoint(y), huge * h,
                          1 / huge * h, graded, glued}) {
    eigen(a, LOWER);
    singular(a, THIN);
  }
  h(n / 2, 1) = NAN;
  Device a(h);
  Reals values(n), work(n);
  Integers info;
  OK(roc("gesdd", NO_VECTORS, NO_VECTORS, n, n, a, a.ld, values, nullptr, 1, nullptr, 1, info));
  EXPECT(info.first() > 0 && std::isnan(values.read()(0).real()));
  OK(roc("syevd|heevd", VECTORS, LOWER, n, a, a.ld, values, work, info));
  EXPECT(info.first() > 0);
}

// The members lie side by side in one matrix.
void batches() {
  const int n = 6, count = 50;
  Matrix all = random_matrix(n, n * count), b = random_matrix(n, count);
  auto member = [&](const Matrix &a, int index) { return MATRIX(n, n, a(i, index * n + j)); };
  auto list_of = [&](const Device &device, int columns) {
    std::vector<char *> pointers;
    for (int index = 0; index < count; index++) pointers.push_back(device.bytes + device.offset(0, index * columns, 0));
    return Buffer<char *>(pointers);
  };
  Device wide(all), listed(all), x(b), inverses(all);
  Buffer<int64_t> wide_pivots(std::vector<int64_t>(n * count, -7)), wide_info(std::vector<int64_t>(count, -7));
  Integers pivots(n * count), info(count);
  int64_t order = n, ld = wide.ld;
  int bad_argument = 1;
  OK(roc("getrf_strided_batched_64", order, order, wide, ld, ld * n, wide_pivots, order, wide_info, int64_t(count)));
  OK(call("hipblas#getrfBatched", handle, n, list_of(listed, n), listed.ld, pivots, info, count));
  OK(call("hipblas#getrsBatched", handle, N, n, 1, list_of(listed, n), listed.ld, pivots, list_of(x, 1), x.ld,
          &bad_argument, count));
  OK(call("hipblas#getriBatched", handle, n, list_of(listed, n), listed.ld, pivots, list_of(inverses, n), inverses.ld,
          info, count));
  EXPECT(wide_info.is(std::vector<int64_t>(count)) && info.is(std::vector<int>(count)) && bad_argument == 0);
  Matrix factors = wide.read(), solved = x.read(), inverted = inverses.read();
  std::vector<int64_t> swaps = wide_pivots.read();
  for (int index = 0; index < count; index++) {
    Matrix a = member(all, index), solution = MATRIX(n, 1, solved(i, index)), inverse = member(inverted, index);
    EXPECT(is_lu_of(a, member(factors, index), std::vector(&swaps[index * n], &swaps[index * n] + n)));
    EXPECT(agree(a * solution, MATRIX(n, 1, b(i, index)), largest(solution)));
    EXPECT(agree(inverse * a, identity(n, n), largest(inverse)));
  }

  void *options;
  int size = -1;
  Device input(all), u(all), v(all);
  Reals values(n * count);
  OK(call("hipsolverDnCreateGesvdjInfo", &options));
  OK(call("hipsolverDn#gesvdjBatched_bufferSize", handle, HIP_VECTORS, n, n, nullptr, input.ld, nullptr, nullptr, u.ld,
          nullptr, v.ld, &size, options, count));
  OK(call("hipsolverDn#gesvdjBatched", handle, HIP_VECTORS, n, n, input, input.ld, values, u, u.ld, v, v.ld, nullptr,
          size, info, options, count));
  Matrix s = values.read(), last = diagonal(MATRIX(n, 1, s((count - 1) * n + i)));
  EXPECT(agree(member(u.read(), count - 1) * last * adjoint(member(v.read(), count - 1)), member(all, count - 1), n));
  EXPECT(call("hipsolverDnXgesvdjGetSweeps", handle, options, &size) == HIP_NOT_SUPPORTED);
  OK(call("hipsolverDnDestroyGesvdjInfo", options));
}

void types_as_arguments() {
  const int64_t n = 9;
  int data_type = is_complex() * 4 + !is_single();
  Matrix a = random_matrix(n, n);
  Device factors(a);
  Buffer<int64_t> pivots{std::vector<int64_t>(n)};
  Integers info(2);
  void *options;
  OK(call("hipsolverDnCreateParams", &options));
  auto factor = [&](int compute_type) {
    return call("hipsolverDnXgetrf", handle, options, n, n, data_type, factors, int64_t(factors.ld), pivots,
                compute_type, nullptr, size_t(0), nullptr, size_t(0), info);
  };
  EXPECT(factor(data_type ^ 1) == HIP_INVALID_ENUM);
  OK(factor(data_type));
  EXPECT(is_lu_of(a, factors.read(), pivots.read()) && info.is({0, -7}));
}

void refusals() {
  Matrix given = definite(2);
  Device a(given);
  Integers info, pivots(2);
  int host[4], position;
  EXPECT(call("rocsolver_?potrf", nullptr, LOWER, 2, a, a.ld, info) == INVALID_HANDLE);
  // A value is checked before a size, and a size before a pointer.
  EXPECT(roc("potrf", 123, -1, nullptr, 1, info) == INVALID_VALUE);
  EXPECT(roc("potrf", LOWER, 2, nullptr, 1, info) == INVALID_SIZE);
  EXPECT(roc("potrf", LOWER, 2, a, a.ld, nullptr) == INVALID_POINTER);
  EXPECT(roc("potrf", LOWER, 2, host, 2, info) == INVALID_POINTER);
  EXPECT(roc("potrf", LOWER, 2, a.bytes + 1, 2, info) == INVALID_POINTER);
  EXPECT(roc("potrf", LOWER, 3, a, a.ld, info) == INVALID_SIZE);
  EXPECT(roc("potrf_batched", LOWER, 2, a, a.ld, info, -1) == INVALID_SIZE);
  EXPECT(roc("gels", is_complex() ? T : C, -1, 2, 2, a, a.ld, a, a.ld, info) == INVALID_VALUE);
  EXPECT(call("hipsolver#potrf", handle, 123, 2, a, a.ld, nullptr, 0, info) == HIP_INVALID_ENUM);
  EXPECT(call("hipsolverDn#potrf_bufferSize", handle, LOWER, 2, a, 1, &position) == HIP_INVALID_VALUE);
  EXPECT(call("hipblas#getrs", handle, N, 2, 1, a, a.ld, pivots, a, 1, &position) == HIP_INVALID_VALUE);
  EXPECT(position == -8 && info.first() == -7 && agree(a.read(), given));
  OK(roc("potrf", LOWER, 0, nullptr, 0, info));
  EXPECT(info.first() == 0);
}

// The solvers may use only the threads that the device has.
int thread_count() {
  int count = 0;
  DIR *threads = opendir("/proc/self/task");
  while (readdir(threads)) count++;
  closedir(threads);
  return count;
}

int main() {
  OK(call("hipsolverCreate", &handle));
  type = 'd';
  lu(300, 300);
  int threads = thread_count();
  for (char letter : std::string("sdcz")) {
    type = letter;
    // One leaf, several, and for two of the types enough for panels and threads.
    for (int n : {1, 5, 51, type == 's' || type == 'z' ? 140 : 18}) {
      int failed_before = failures, m = n + n / 2 + 2;
      lu(n, n), lu(m, n), lu(n, m);
      orthogonal(n, n), orthogonal(m, n);
      reductions(m, n), reductions(n, m);
      for (int uplo : {LOWER, UPPER}) cholesky(n, uplo), bunch_kaufman(std::min(n, 60), uplo);
      eigen(hermitian(n), LOWER), eigen(hermitian(n), UPPER);
      for (int trans : {int(N), adjoint_code()}) least_squares(m, n, trans), least_squares(n, m, trans);
      some_eigenvalues(n, AX, LOWER), some_eigenvalues(n, ABX, UPPER), some_eigenvalues(n, BAX, LOWER);
      singular(random_matrix(n + 1, n), OVERWRITE), singular(random_matrix(m, n), ALL);
      singular(random_matrix(n, m), THIN);
      if (failures > failed_before) printf("those were of type %c and order %d\n", type, n);
    }
    hard_spectra(84);
    batches();
    types_as_arguments();
  }
  refusals();
  EXPECT(thread_count() == threads);
  return failures > 0;
}
