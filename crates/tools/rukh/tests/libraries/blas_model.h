// Matrices on the host, and a way to call any name of rocBLAS or hipBLAS and hold its operands against them.
#pragma once
#include "client.h"
#include <dlfcn.h>
#include <functional>
#include <memory>
#include <string>
#include <variant>

using Complex = std::complex<double>;
enum { NONE = 111, TRANSPOSE, CONJUGATE, UPPER = 121, LOWER, STORED = 131, UNIT, LEFT = 141, RIGHT };

struct Dense {
  int rows, columns;
  std::vector<Complex> values;

  Dense(int rows, int columns, std::function<Complex(int, int)> entry) : rows(rows), columns(columns) {
    for (int at = 0; at < rows * columns; at++) values.push_back(entry(at % rows, at / rows));
  }
  Complex operator()(int row, int column = 0) const { return values[row + column * rows]; }
  Dense after(int operation) const {
    if (operation == NONE) return *this;
    return {columns, rows, [&](int i, int j) { return operation == CONJUGATE ? conj((*this)(j, i)) : (*this)(j, i); }};
  }
};

inline Dense operator*(const Dense &a, const Dense &b) {
  return {a.rows, b.columns, [&](int i, int j) {
    Complex sum = 0;
    for (int k = 0; k < a.columns; k++) sum += a(i, k) * b(k, j);
    return sum;
  }};
}
inline Dense operator*(Complex factor, const Dense &a) {
  return {a.rows, a.columns, [&](int i, int j) { return factor * a(i, j); }};
}
inline Dense operator+(const Dense &a, const Dense &b) {
  return {a.rows, a.columns, [&](int i, int j) { return a(i, j) + b(i, j); }};
}

// Types go by the letters in the routines' names.
inline bool is_complex(char type) { return type == 'c' || type == 'z'; }
inline bool is_single(char type) { return type == 's' || type == 'c'; }
inline char real_type(char type) { return is_single(type) ? 's' : 'd'; }
inline size_t size_of(char type) { return (is_single(type) ? 4 : 8) * (1 + is_complex(type)); }

// Every type holds it exactly.
inline Complex any_number(char type) {
  auto part = [] { return (rand() % 33 - 16) / 16.0; };
  return {part(), is_complex(type) ? part() : 0};
}

inline std::vector<char> to_bytes(char type, const std::vector<Complex> &values) {
  std::vector<char> bytes;
  auto append = [&](auto part) { bytes.insert(bytes.end(), (char *)&part, (char *)(&part + 1)); };
  for (Complex value : values)
    for (int part = 0; part <= is_complex(type); part++) {
      double number = part ? value.imag() : value.real();
      is_single(type) ? append(float(number)) : append(number);
    }
  return bytes;
}

inline Complex from_bytes(char type, const std::vector<char> &bytes, size_t index) {
  auto part = [&](size_t at) { return is_single(type) ? ((float *)bytes.data())[at] : ((double *)bytes.data())[at]; };
  return is_complex(type) ? Complex(part(2 * index), part(2 * index + 1)) : part(index);
}

const int MEMBERS = 2;

// A batch of vectors or matrices. All of its memory holds numbers, the gaps too, and all of it is compared.
struct Operand {
  char type;
  int rows, columns;
  // Its leading dimension or increment; 0 if it takes none.
  long step;
  long stride;
  // Where an entry lies, or -1.
  std::function<long(int, int)> place;
  std::vector<Complex> memory;
  std::vector<Complex> expected;
  bool follows_pointer_mode = false;

  Operand(char type, int rows, int columns, long step, long size, std::function<long(int, int)> place)
      : type(type), rows(rows), columns(columns), step(step), stride(size + 3), place(place) {
    for (long at = 0; at < MEMBERS * stride; at++) memory.push_back(any_number(type));
  }
  Dense get(int member) const {
    return {rows, columns, [&](int i, int j) { return place(i, j) < 0 ? 0 : memory[member * stride + place(i, j)]; }};
  }
  void set(std::vector<Complex> &to, int member, const Dense &values) const {
    for (int j = 0; j < columns; j++)
      for (int i = 0; i < rows; i++)
        if (place(i, j) >= 0) to[member * stride + place(i, j)] = values(i, j);
  }
  void expect(int member, const Dense &values) { set(expected, member, values); }
};

inline Operand vector(char type, int n, long increment) {
  long first = increment < 0 ? (1 - n) * increment : 0;
  return {type, n, 1, increment, n * labs(increment), [=](int i, int) { return first + i * increment; }};
}
// Those that describe a rotation.
inline Operand numbers(char type, int n) {
  Operand operand = {type, n, 1, 0, n, [](int i, int) { return i; }};
  operand.follows_pointer_mode = true;
  return operand;
}
inline Operand general(char type, int m, int n) {
  return {type, m, n, m + 2, (m + 2) * n, [=](int i, int j) { return i + j * (m + 2); }};
}
// It has these lengths after the operation.
inline Operand general(char type, int m, int n, int operation) {
  return operation == NONE ? general(type, m, n) : general(type, n, m);
}
inline Operand band(char type, int m, int n, int below, int above) {
  int leading = below + above + 2;
  auto place = [=](int i, int j) { return i - j > below || j - i > above ? -1 : above + i - j + j * leading; };
  return {type, m, n, leading, leading * n, place};
}
inline bool is_in(int uplo, int i, int j) { return uplo == UPPER ? i <= j : i >= j; }
inline Operand triangle(char type, int n, int uplo) {
  return {type, n, n, n + 1, (n + 1) * n, [=](int i, int j) { return is_in(uplo, i, j) ? i + j * (n + 1) : -1; }};
}
inline Operand packed(char type, int n, int uplo) {
  auto start = [=](int j) { return uplo == UPPER ? j * (j + 1) / 2 : j * (2 * n - j - 1) / 2; };
  return {type, n, n, 0, n * (n + 1) / 2, [=](int i, int j) { return is_in(uplo, i, j) ? start(j) + i : -1; }};
}

// The kinds of argument. A `long` has the function's width.
struct Enumerator { int value; };
struct Scalar { char type; Complex value; };
struct Datatype { char type; };
struct Typed { Operand *operand; };
struct Count {};
// It gets a number for each member. The type `i` is a position.
struct Results { char type; std::function<Complex(int)> of; };
using Argument = std::variant<long, Enumerator, Scalar, Datatype, Operand *, Typed, Count, Results>;

struct Library {
  bool is_hipblas;
  void *symbols;
  void *handle = nullptr;

  Library(const char *soname) : is_hipblas(soname[3] == 'h'), symbols(dlopen(soname, RTLD_NOW)) {
    OK(call(is_hipblas ? "hipblasCreate" : "rocblas_create_handle", {(long)&handle}));
  }

  // Integers and pointers are all passed in words, so one signature with enough of them fits any function.
  int call(const std::string &name, std::vector<long> w) const {
    auto function = (int (*)(...))dlsym(symbols, name.c_str());
    if (!function) return printf("%s is missing\n", name.c_str()), -1;
    w.resize(32);
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14],
                    w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22], w[23], w[24], w[25], w[26], w[27], w[28]);
  }
};

// Which of a routine's names is called, and in which pointer mode.
struct Variant {
  const Library *library;
  enum { PLAIN, LISTED, STRIDED } form;
  bool is_wide;
  bool is_on_device;
  std::string suffix = "";

  std::string name(std::string stem) const {
    std::string width = is_wide ? "_64" : "";
    if (!library->is_hipblas) {
      const char *forms[] = {"", "_batched", "_strided_batched"};
      return "rocblas_" + stem + forms[form] + suffix + width;
    }
    const char *forms[] = {"", "Batched", "StridedBatched"};
    stem[0] = toupper(stem[0]);
    return "hipblas" + stem + forms[form] + (suffix == "_ex" ? "Ex" : suffix) + width;
  }
};

// One call: makes its words, and then compares what it has left.
class Trial {
  Variant variant;
  int count;
  std::vector<long> words;
  std::vector<std::shared_ptr<void>> kept;
  std::vector<std::function<bool()>> checks;

  // Above an integer of 32 bits, C may leave anything.
  void add_narrow(int value) { words.push_back(0x5a5a5a5aL << 32 | uint32_t(value)); }

  template <class T> T *keep(const std::vector<T> &values, bool is_on_device) {
    void *memory = nullptr;
    is_on_device ? void(OK(hipMalloc(&memory, values.size() * sizeof(T)))) : void(memory = new T[values.size()]);
    kept.emplace_back(memory, [=](void *) { is_on_device ? void(hipFree(memory)) : delete[] (T *)memory; });
    OK(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyDefault));
    return (T *)memory;
  }

  static std::vector<char> fetch(const char *memory, size_t size) {
    std::vector<char> bytes(size);
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault));
    return bytes;
  }

  static bool agree(char type, const char *memory, const std::vector<Complex> &expected) {
    auto bytes = fetch(memory, expected.size() * size_of(type));
    double tolerance = is_single(type) ? 1e-4 : 1e-12;
    for (size_t at = 0; at < expected.size(); at++)
      if (!(abs(from_bytes(type, bytes, at) - expected[at]) <= tolerance * (1 + abs(expected[at])))) return false;
    return true;
  }

  void add(long value) { variant.is_wide ? words.push_back(value) : add_narrow(value); }
  void add(Enumerator argument) { add_narrow(argument.value); }
  void add(Scalar scalar) { words.push_back((long)keep(to_bytes(scalar.type, {scalar.value}), variant.is_on_device)); }
  void add(Typed typed) { add(typed.operand, true); }
  void add(Count) {
    if (variant.form != Variant::PLAIN) add(long(count));
  }
  void add(Datatype datatype) {
    const int of_rocblas[] = {151, 152, 154, 155};
    const int of_hip[] = {0, 1, 4, 5};
    size_t index = std::string("sdcz").find(datatype.type);
    add_narrow(variant.library->is_hipblas ? of_hip[index] : of_rocblas[index]);
  }
  void add(Operand *operand, bool is_typed = false) {
    bool is_on_device = variant.is_on_device || !operand->follows_pointer_mode;
    char *memory = keep(to_bytes(operand->type, operand->memory), is_on_device);
    std::vector<char *> list = {memory, memory + operand->stride * size_of(operand->type)};
    words.push_back(variant.form == Variant::LISTED ? (long)keep(list, is_on_device) : (long)memory);
    if (is_typed) add(Datatype{operand->type});
    if (operand->step) add(operand->step);
    if (variant.form == Variant::STRIDED) words.push_back(operand->stride);
    operand->expected = operand->memory;
    checks.push_back([=] { return agree(operand->type, memory, operand->expected); });
  }
  void add(Results results) {
    size_t size = results.type != 'i' ? size_of(results.type) : variant.is_wide ? 8 : 4;
    char *memory = keep(std::vector<char>(count * size, -1), variant.is_on_device);
    words.push_back((long)memory);
    checks.push_back([=] {
      std::vector<Complex> expected;
      for (int member = 0; member < count; member++) expected.push_back(results.of(member));
      if (results.type != 'i') return agree(results.type, memory, expected);
      std::vector<char> positions(count * size);
      for (int member = 0; member < count; member++) *(int *)&positions[member * size] = expected[member].real();
      return fetch(memory, count * size) == positions;
    });
  }

public:
  // `model` says what each member's operands must become.
  Trial(Variant variant, std::string stem, std::vector<Argument> arguments, std::function<void(int)> model = nullptr)
      : variant(variant), count(variant.form == Variant::PLAIN ? 1 : MEMBERS) {
    const Library &library = *variant.library;
    words = {(long)library.handle};
    auto set_mode = library.is_hipblas ? "hipblasSetPointerMode" : "rocblas_set_pointer_mode";
    OK(library.call(set_mode, {words[0], variant.is_on_device}));
    for (auto &argument : arguments) std::visit([&](auto value) { add(value); }, argument);
    for (int member = 0; model && member < count; member++) model(member);
    int status = library.call(variant.name(stem), words);
    for (size_t at = 0; at < checks.size(); at++)
      if (status || !checks[at]()) {
        printf("%s gives %d, and operand %zu is wrong\n", variant.name(stem).c_str(), status, at);
        failures++;
        return;
      }
  }
};
