// Matrices on the host, in complex doubles, and their copies on the device, in the type that is being tested.
#pragma once
#include "client.h"
#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <memory>
#include <random>
#include <string>

using Complex = std::complex<double>;

// 's', 'd', 'c' or 'z'.
inline char type;
inline bool is_complex() { return type == 'c' || type == 'z'; }
inline bool is_single() { return type == 's' || type == 'c'; }

struct Matrix {
  int rows, columns;
  std::vector<Complex> values;
  Matrix(int rows, int columns = 1) : rows(rows), columns(columns), values(size_t(rows) * columns) {}
  Complex &operator()(int row, int column = 0) { return values[size_t(column) * rows + row]; }
  Complex operator()(int row, int column = 0) const { return values[size_t(column) * rows + row]; }
};

template <class Element> Matrix matrix_of(int rows, int columns, Element element) {
  Matrix result(rows, columns);
  for (int column = 0; column < columns; column++)
    for (int row = 0; row < rows; row++) result(row, column) = element(row, column);
  return result;
}

#define MATRIX(rows, columns, element) matrix_of(rows, columns, [&](int i, int j) -> Complex { return element; })

// Every type holds its elements exactly.
inline Matrix random_matrix(int rows, int columns) {
  static std::minstd_rand random;
  auto part = [] { return int(random() % 2048) / 1024.0 - 1; };
  return MATRIX(rows, columns, Complex(part(), is_complex() ? part() : 0));
}

inline Matrix identity(int rows, int columns) { return MATRIX(rows, columns, i == j); }
inline Matrix adjoint(const Matrix &a) { return MATRIX(a.columns, a.rows, conj(a(j, i))); }
inline Matrix transposed(const Matrix &a) { return MATRIX(a.columns, a.rows, a(j, i)); }
inline Matrix corner(const Matrix &a, int rows, int columns) { return MATRIX(rows, columns, a(i, j)); }
inline Matrix upper(const Matrix &a) { return MATRIX(a.rows, a.columns, i <= j ? a(i, j) : 0); }
inline Matrix lower(const Matrix &a) { return MATRIX(a.rows, a.columns, i >= j ? a(i, j) : 0); }
inline Matrix diagonal(const Matrix &d) { return MATRIX(d.rows, d.rows, i == j ? d(i) : 0); }
inline Matrix operator+(const Matrix &a, const Matrix &b) { return MATRIX(a.rows, a.columns, a(i, j) + b(i, j)); }
inline Matrix operator*(double factor, const Matrix &a) { return MATRIX(a.rows, a.columns, factor * a(i, j)); }

inline Matrix operator*(const Matrix &a, const Matrix &b) {
  Matrix c(a.rows, b.columns);
  for (int j = 0; j < b.columns; j++)
    for (int k = 0; k < a.columns; k++) {
      Complex y = b(k, j);
      for (int i = 0; y != 0.0 && i < a.rows; i++) {
        Complex x = a(i, k);
        c(i, j) += Complex(x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real());
      }
    }
  return c;
}

inline Matrix hermitian(int order) {
  Matrix a = random_matrix(order, order);
  return a + adjoint(a);
}

inline Matrix definite(int order) { return hermitian(order) + 4 * order * identity(order, order); }

inline double largest(const Matrix &a) {
  double found = 0;
  for (Complex value : a.values) found = std::abs(value) <= found || std::isnan(found) ? found : std::abs(value);
  return found;
}

// Whether two matrices differ by no more than rounding leaves, for elements as large as `scale`, or as theirs.
inline bool agree(const Matrix &a, const Matrix &b, double scale = 0) {
  double allowed = 10 * std::max(a.rows, a.columns) * (is_single() ? 0x1p-23 : 0x1p-52) * std::max(scale, largest(b));
  return a.rows == b.rows && a.columns == b.columns && largest(a + -1 * b) <= allowed;
}

inline bool is_orthonormal(const Matrix &q) {
  return agree(adjoint(q) * q, identity(q.columns, q.columns), double(q.rows) / std::max(q.columns, 1));
}

// A copy on the device, whose columns have `gap` spare rows.
struct Device {
  int rows, columns, ld, parts;
  Buffer<char> bytes;
  Device(const Matrix &a, bool is_real = false, int gap = 1)
      : rows(a.rows), columns(a.columns), ld(a.rows + gap), parts(is_complex() && !is_real ? 2 : 1), bytes(pack(a)) {}
  Device(const Device &) = delete;
  ~Device() { OK(hipFree(bytes)); }

  size_t offset(int row, int column, int part) const {
    return ((size_t(column) * ld + row) * parts + part) * (is_single() ? 4 : 8);
  }

  std::vector<char> pack(const Matrix &a) const {
    std::vector<char> packed(offset(0, columns, 0) + 1, SPARE);
    for (int j = 0; j < columns; j++)
      for (int i = 0; i < rows; i++)
        for (int part = 0; part < parts; part++) {
          double value = part ? a(i, j).imag() : a(i, j).real();
          if (is_single()) *(float *)&packed[offset(i, j, part)] = value;
          else *(double *)&packed[offset(i, j, part)] = value;
        }
    return packed;
  }

  // The spare rows must be as they were.
  Matrix read() const {
    std::vector<char> packed = bytes.read();
    auto at = [&](size_t offset) { return is_single() ? *(float *)&packed[offset] : *(double *)&packed[offset]; };
    for (int j = 0; j < columns && ld > rows; j++) EXPECT(packed[offset(rows, j, 0)] == SPARE);
    return MATRIX(rows, columns, Complex(at(offset(i, j, 0)), parts == 2 ? at(offset(i, j, 1)) : 0));
  }

  static constexpr char SPARE = 0x5a;
};

struct Reals : Device {
  Reals(int count) : Device(Matrix(count), true) {}
};

struct Integers : Buffer<int> {
  Integers(int count = 1) : Buffer(std::vector<int>(count, -7)) {}
  int first() const { return read()[0]; }
};

template <class T> T plain(T value) { return value; }
template <class T> T *plain(const Buffer<T> &buffer) { return buffer.data; }
inline int *plain(const Integers &integers) { return integers.data; }
inline void *plain(const Device &device) { return device.bytes.data; }
inline void *plain(const Reals &reals) { return reals.bytes.data; }

// Calls a function by its name, in which `?` stands for the type's letter, and `#` for its capital.
template <class... A> int call(std::string name, const A &...arguments) {
  std::replace(name.begin(), name.end(), '?', type);
  std::replace(name.begin(), name.end(), '#', char(toupper(type)));
  void *function = dlsym(RTLD_DEFAULT, name.c_str());
  if (!function) return printf("no library has %s\n", name.c_str());
  return ((int (*)(decltype(plain(arguments))...))function)(plain(arguments)...);
}
