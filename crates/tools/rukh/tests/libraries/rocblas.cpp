// rocBLAS's functions through AMD's own header, against loops on the host.
#include "client.h"
#include <immintrin.h>
#include <rocblas.h>

using Complex = std::complex<double>;
rocblas_handle handle;
const auto N = rocblas_operation_none, T = rocblas_operation_transpose, C = rocblas_operation_conjugate_transpose;
const float one = 1, zero = 0;

// Small whole numbers, whose sums are exact.
template <class Number> std::vector<Number> sample(size_t size) {
  std::vector<Number> values(size);
  for (auto &value : values) value = rand() % 9 - 4;
  if constexpr (std::is_same_v<Number, Complex>)
    for (auto &value : values) value.imag(rand() % 9 - 4);
  return values;
}

template <class Number> Number entry(const Number *matrix, int leading, rocblas_operation operation, int row, int column) {
  Number value = operation == N ? matrix[row + column * leading] : matrix[column + row * leading];
  if constexpr (std::is_same_v<Number, Complex>) return operation == C ? conj(value) : value;
  return value;
}

template <class Number>
void multiply(rocblas_operation on_a, rocblas_operation on_b, int m, int n, int k, Number alpha, const Number *a, int lda, const Number *b, int ldb, Number beta, Number *c, int ldc) {
  for (int column = 0; column < n; column++)
    for (int row = 0; row < m; row++) {
      Number sum = 0;
      for (int step = 0; step < k; step++) sum += entry(a, lda, on_a, row, step) * entry(b, ldb, on_b, step, column);
      c[row + column * ldc] = alpha * sum + beta * c[row + column * ldc];
    }
}

auto z(const Complex *pointer) { return (rocblas_double_complex *)pointer; }

std::vector<short> halves(const Floats &values) {
  std::vector<short> bits;
  for (float value : values) bits.push_back(_cvtss_sh(value, 0));
  return bits;
}

void reported_shapes() {
  Buffer<short> a(halves({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})), b(halves({5, 4, 3, 2, 1})), c(halves({NAN, NAN, NAN}));
  auto factors = halves({1, 0});
  auto h = [](short *pointer) { return (rocblas_half *)pointer; };
  OK(rocblas_hgemm(handle, N, N, 3, 1, 5, h(&factors[0]), h(a), 3, h(b), 5, h(&factors[1]), h(c), 3));
  EXPECT(c.is(halves({75, 90, 105})));

  Buffer<float> wide({NAN, NAN, NAN}), old({1, 2, 3});
  auto f16 = rocblas_datatype_f16_r, f32 = rocblas_datatype_f32_r;
  auto standard = rocblas_gemm_algo_standard;
  OK(rocblas_gemm_ex(handle, N, N, 3, 1, 5, &one, a, f16, 3, b, f16, 5, &one, old, f32, 3, wide, f32, 3, f32, standard, 0, 0));
  EXPECT(wide.is({76, 92, 108}) && old.is({1, 2, 3}));

  Buffer<signed char> bytes(std::vector<signed char>(4001, 127));
  Buffer<int> sums({0, 0});
  int whole[] = {1, 0};
  auto i8 = rocblas_datatype_i8_r, i32 = rocblas_datatype_i32_r;
  OK(rocblas_gemm_strided_batched_ex(handle, N, N, 1, 1, 3999, whole, bytes, i8, 1, 2, bytes, i8, 3999, 0, whole + 1, sums, i32, 1, 1, sums, i32, 1, 1, 2, i32, standard, 0, 0));
  EXPECT(sums.is({127 * 127 * 3999, 127 * 127 * 3999}));

  const int m = 1024, n = 2, k = 7680;
  auto left = sample<float>(m * k), right = sample<float>(n * k), expected = Floats(m * n);
  Buffer<float> product(Floats(m * n, NAN));
  OK(rocblas_sgemm(handle, N, T, m, n, k, &one, Buffer<float>(left), m, Buffer<float>(right), n, &zero, product, m));
  multiply<float>(N, T, m, n, k, 1, left.data(), m, right.data(), n, 0, expected.data(), m);
  EXPECT(product.is(expected));
}

// Two members, with gaps, in each form and with the factors in either place.
void products() {
  const int m = 5, n = 7, k = 3, lead = 9, stride = 100;
  const std::vector<Complex> factors = {{2, -1}, {0, 3}};
  Buffer<Complex> stored(factors);
  for (auto on_a : {N, T, C})
    for (auto on_b : {N, T, C})
      for (bool is_listed : {false, true}) {
        auto a = sample<Complex>(2 * stride), b = sample<Complex>(2 * stride), c = sample<Complex>(2 * stride);
        Buffer<Complex> da(a), db(b), dc(c);
        auto list = [&](Complex *first) { return (rocblas_double_complex **)Buffer<Complex *>({first, first + stride}).data; };
        OK(rocblas_set_pointer_mode(handle, is_listed ? rocblas_pointer_mode_device : rocblas_pointer_mode_host));
        if (is_listed) OK(rocblas_zgemm_batched(handle, on_a, on_b, m, n, k, z(stored), list(da), lead, list(db), lead, z(stored + 1), list(dc), lead, 2));
        else OK(rocblas_zgemm_strided_batched(handle, on_a, on_b, m, n, k, z(&factors[0]), z(da), lead, stride, z(db), lead, stride, z(&factors[1]), z(dc), lead, stride, 2));
        for (int at : {0, stride}) multiply(on_a, on_b, m, n, k, factors[0], &a[at], lead, &b[at], lead, factors[1], &c[at], lead);
        EXPECT(dc.is(c));
      }
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));

  Buffer<float> a({1, 2, 3, 4, 5, 6}), x({1, 0, 10}), y({NAN, NAN, NAN});
  OK(rocblas_sgemv(handle, T, 2, 3, &one, a, 2, x, -2, &zero, y, 1));
  EXPECT(y.is({12, 34, 56}));
  OK(rocblas_sger(handle, 2, 3, &one, x, 2, y, 1, a, 2));
  EXPECT(a.is({13, 122, 37, 344, 61, 566}));
  float two = 2;
  OK(rocblas_sgemm(handle, N, N, 3, 1, 4, &zero, nullptr, 3, nullptr, 4, &two, y, 3));
  OK(rocblas_sgeam(handle, T, N, 3, 1, &one, a, 2, &one, y, 3, x, 3));
  EXPECT(x.is({37, 105, 173}));
}

// Each solution is multiplied out again.
void triangles() {
  const int m = 37, n = 21, lead = 40;
  const Complex alpha = {1, 2};
  for (auto side : {rocblas_side_left, rocblas_side_right})
    for (auto fill : {rocblas_fill_lower, rocblas_fill_upper})
      for (auto operation : {N, T, C})
        for (auto diagonal : {rocblas_diagonal_unit, rocblas_diagonal_non_unit}) {
          auto a = sample<Complex>(lead * lead), triangle = a, b = sample<Complex>(m * n);
          for (int at = 0; at < lead * lead; at++) {
            int row = at % lead, column = at / lead;
            a[at] = a[at] / 50.0 + (row == column ? 2.0 : 0.0);
            bool is_inside = row == column || (row > column) == (fill == rocblas_fill_lower);
            triangle[at] = row == column && diagonal == rocblas_diagonal_unit ? 1 : is_inside ? a[at] : 0;
          }
          Buffer<Complex> solved(b);
          OK(rocblas_ztrsm(handle, side, fill, operation, diagonal, m, n, z(&alpha), z(Buffer<Complex>(a)), lead, z(solved), m));
          auto x = solved.read();
          if (side == rocblas_side_left) multiply<Complex>(operation, N, m, n, m, 1, triangle.data(), lead, x.data(), m, -alpha, b.data(), m);
          else multiply<Complex>(N, operation, m, n, n, 1, x.data(), m, triangle.data(), lead, -alpha, b.data(), m);
          EXPECT(Buffer<Complex>(b).is(std::vector<Complex>(m * n), 1e-12));
        }
}

void vectors() {
  Buffer<float> x({3, 0, -4, 12}), y({1, 2, 3, 4}), stored({0, 0});
  float two = 2, results[2];
  int where;
  OK(rocblas_saxpy(handle, 2, &two, x, 2, y, -3));
  OK(rocblas_sscal(handle, 2, &two, y + 1, 1));
  EXPECT(y.is({-7, 4, 6, 10}));
  EXPECT(!rocblas_sdot(handle, 4, x, 1, y, 1, results) && results[0] == 75);
  EXPECT(!rocblas_snrm2(handle, 4, x, 1, results) && results[0] == 13);
  EXPECT(!rocblas_snrm2(handle, 0, nullptr, 1, results) && results[0] == 0);
  EXPECT(!rocblas_scnrm2(handle, 2, (rocblas_float_complex *)x.data, 1, results) && results[0] == 13);
  EXPECT(!rocblas_sasum_strided_batched(handle, 2, x, 1, 2, 2, results) && results[0] == 3 && results[1] == 16);
  EXPECT(!rocblas_isamax(handle, 3, x, 1, &where) && where == 3 && !rocblas_isamin(handle, 4, x, 1, &where) && where == 2);
  auto f32 = rocblas_datatype_f32_r;
  EXPECT(!rocblas_dot_ex(handle, 2, x, f32, 1, y, f32, 1, results, f32, f32) && results[0] == -21);
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device));
  OK(rocblas_cdotc(handle, 1, (rocblas_float_complex *)(x + 2), 1, (rocblas_float_complex *)y.data, 1, (rocblas_float_complex *)stored.data));
  OK(rocblas_sscal(handle, 1, stored, x, 1));
  EXPECT(stored.is({76, 68}));
  EXPECT(rocblas_sscal(handle, 1, &two, x, 1) == rocblas_status_invalid_pointer);
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));
  OK(rocblas_sswap(handle, 1, x, 1, y, 1));
  OK(rocblas_scopy(handle, 2, y, 1, x + 2, 1));
  OK(rocblas_get_vector(2, sizeof(float), x, 2, results, 1));
  OK(rocblas_set_matrix(1, 2, sizeof(float), results, 1, y, 3));
  EXPECT(x.is({-7, 0, 228, 4}) && y.is({-7, 4, 6, 228}));
}

void special_factors() {
  const float two = 2;
  const rocblas_float_complex complex_one = {1, 0};
  Buffer<float> number({INFINITY, 3});
  OK(rocblas_csscal(handle, 1, &two, (rocblas_float_complex *)number.data, 1));
  OK(rocblas_cscal(handle, 1, &complex_one, (rocblas_float_complex *)number.data, 1));
  EXPECT(number.read() == Floats({INFINITY, 6}));
  OK(rocblas_sgemv(handle, N, 1, 1, &zero, nullptr, 1, nullptr, 1, &one, nullptr, 1));

  // A factor of 0 in device memory also leaves its inputs unread.
  Buffer<float> factors({0, 2});
  Buffer<float> c({5});
  Buffer<float *> nulls(std::vector<float *>{nullptr});
  Buffer<float *> list(std::vector<float *>{c});
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device));
  OK(rocblas_sgemm(handle, N, N, 1, 1, 1, factors, nullptr, 1, nullptr, 1, factors + 1, c, 1));
  OK(rocblas_sgemm_batched(handle, N, N, 1, 1, 1, factors, nulls, 1, nulls, 1, factors + 1, list, 1, 1));
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));
  EXPECT(c.is({20}));
}

extern "C" rocblas_status rocsolver_sgetrf_batched(rocblas_handle, int, int, float **, int, int *, int64_t, int *, int);

// Calls that only ask a question write nothing.
void questions() {
  const auto f32 = rocblas_datatype_f32_r;
  const auto by_index = rocblas_gemm_algo(1);
  const uint32_t check_solution_index = 8;
  Buffer<float> a({2, 1, 1, 2});
  auto check = [&](int lda) {
    return rocblas_gemm_ex(handle, N, N, 1, 1, 1, &one, a, f32, lda, a, f32, 1, &one, a + 1, f32, 1, a + 1, f32, 1, f32,
                           by_index, 0, check_solution_index);
  };
  OK(check(1));
  EXPECT(check(0) == rocblas_status_invalid_size);

  size_t size;
  Buffer<float *> list(std::vector<float *>{a});
  Buffer<int> pivots({0, 0, 0});
  OK(rocblas_start_device_memory_size_query(handle));
  EXPECT(rocsolver_sgetrf_batched(handle, 2, 2, list, 2, pivots, 2, pivots + 2, 1) == rocblas_status_size_unchanged);
  OK(rocblas_stop_device_memory_size_query(handle, &size));
  EXPECT(a.is({2, 1, 1, 2}));
}

// Lists of pointers and factors in device memory are read at each launch of a graph, and never at the call.
void graphs() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  Buffer<float> values({2, 3, 4, 5});
  Buffer<float> alpha({NAN});
  Buffer<float> dot({0});
  Buffer<float *> lists(std::vector<float *>(2));
  Buffer<int> pivots({0, 0});
  float **x = lists;
  float **y = lists + 1;
  OK(hipStreamCreate(&stream));
  OK(rocblas_set_stream(handle, stream));
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(rocblas_sgemm_batched(handle, N, N, 1, 1, 1, alpha, x, 1, x, 1, alpha, y, 1, 1));
  OK(rocblas_saxpy_batched(handle, 1, alpha, x, 1, y, 1, 1));
  OK(rocblas_strsv_batched(handle, rocblas_fill_lower, N, rocblas_diagonal_non_unit, 1, x, 1, y, 1, 1));
  OK(rocblas_sdot_batched(handle, 1, x, 1, y, 1, 1, dot));
  OK(rocsolver_sgetrf_batched(handle, 1, 1, x, 1, pivots, 1, pivots + 1, 1));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 2; round++) {
    const float factor = 1 + round;
    float *const members[] = {values + 2 * round, values + 2 * round + 1};
    OK(hipMemcpy(alpha, &factor, sizeof factor, hipMemcpyHostToDevice));
    OK(hipMemcpy(lists, members, sizeof members, hipMemcpyHostToDevice));
    OK(hipGraphLaunch(executable, stream));
    OK(hipStreamSynchronize(stream));
  }
  // y becomes alpha × (x × x + y + x) / x.
  EXPECT(values.is({2, 4.5, 4, 12.5}) && dot.is({50}) && pivots.is({1, 0}));
  OK(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));
  OK(rocblas_set_stream(handle, nullptr));
}

void mistakes() {
  Buffer<float> a({1, 2, 3, 4}), c({5, 6, 7, 8});
  float on_host[4] = {};
  auto gemm = [&](auto operation, int m, float *a, int lda, float *c) { return rocblas_sgemm(handle, operation, N, m, 2, 2, &one, a, lda, a, 2, &zero, c, 2); };
  EXPECT(gemm(N, 2, on_host, 2, c) == rocblas_status_invalid_pointer);
  EXPECT(gemm(N, 2, a, 2, c + 1) == rocblas_status_invalid_size);
  EXPECT(gemm(N, 2, a, 1, c) == rocblas_status_invalid_size);
  EXPECT(gemm(N, -1, a, 2, c) == rocblas_status_invalid_size);
  EXPECT(gemm((rocblas_operation)7, 2, a, 2, c) == rocblas_status_invalid_value);
  EXPECT(rocblas_sscal(nullptr, 1, &one, c, 1) == rocblas_status_invalid_handle);
  EXPECT(rocblas_sgemm_kernel_name(handle, N, N, 1, 1, 1, &one, a, 1, 0, a, 1, 0, &one, c, 1, 0, 1) == rocblas_status_not_implemented);
  size_t size = 1;
  OK(rocblas_start_device_memory_size_query(handle));
  EXPECT(gemm(N, 2, a, 2, c) == rocblas_status_size_unchanged);
  EXPECT(!rocblas_stop_device_memory_size_query(handle, &size) && size == 0);
  OK(gemm(N, 0, nullptr, 2, nullptr));
  EXPECT(c.is({5, 6, 7, 8}));
}

// By now the main thread has lost its thread-local variables.
void at_exit() {
  Buffer<float> x({3});
  float two = 2;
  OK(rocblas_sscal(handle, 1, &two, x, 1));
  EXPECT(x.is({6}));
  OK(rocblas_destroy_handle(handle));
  fflush(stdout);
  _exit(failures);
}

int main() {
  atexit(at_exit);
  OK(rocblas_create_handle(&handle));
  reported_shapes(), products(), triangles(), vectors(), special_factors(), questions(), graphs(), mistakes();
  return 1;
}
