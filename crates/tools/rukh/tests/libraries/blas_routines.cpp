// Each routine of rocBLAS and hipBLAS against plain loops: in each type, batch form, index width and pointer mode.
#include "blas_model.h"
#include <algorithm>
#include <numeric>

// The choices for one call of each routine.
struct Round {
  Variant variant;
  char type;
  Enumerator side, uplo, trans, other_trans, diag;
  long m, n, k;
  long incx, incy;
  Scalar alpha, beta;

  std::string named(const std::string &routine) const { return type + routine; }
  Scalar real(Scalar scalar) const { return {real_type(type), scalar.value.real()}; }
  Variant with_suffix(const char *suffix) const {
    Variant changed = variant;
    changed.suffix = suffix;
    return changed;
  }
  Variant narrow() const {
    Variant changed = variant;
    changed.is_wide = false;
    return changed;
  }
};

Dense single(Complex value) { return {1, 1, [=](int, int) { return value; }}; }

// The matrix that a stored triangle stands for. `mirror` is `TRANSPOSE` or `CONJUGATE`.
Dense mirrored(const Dense &half, int uplo, int mirror) {
  Dense other = half.after(mirror);
  return {half.rows, half.rows, [&](int i, int j) {
    return i == j && mirror == CONJUGATE ? half(i, j).real() : is_in(uplo, i, j) ? half(i, j) : other(i, j);
  }};
}

Dense triangular(const Dense &half, int diag) {
  return {half.rows, half.rows, [&](int i, int j) { return i == j && diag == UNIT ? 1 : half(i, j); }};
}

// Makes a triangle whose systems lose few digits.
void condition(Operand &a) {
  for (int member = 0; member < MEMBERS; member++) {
    Dense old = a.get(member);
    auto entry = [&](int i, int j) { return i == j ? old(i, j) + 3.0 : old(i, j) / 512.0; };
    a.set(a.memory, member, {a.rows, a.rows, entry});
  }
}

// By Gauss and Jordan, with no pivots.
Dense solved(Dense a, Dense b) {
  for (int pivot = 0; pivot < a.rows; pivot++)
    for (int row = 0; row < a.rows; row++) {
      Complex factor = row == pivot ? 1.0 - 1.0 / a(pivot, pivot) : a(row, pivot) / a(pivot, pivot);
      for (Dense *matrix : {&b, &a})
        for (int column = 0; factor != 0.0 && column < matrix->columns; column++)
          matrix->values[row + column * a.rows] -= factor * (*matrix)(pivot, column);
    }
  return b;
}

void vector_updates(const Round &r, long n) {
  auto x = vector(r.type, n, r.incx);
  auto y = vector(r.type, n, r.incy);
  auto forwards = vector(r.type, n, labs(r.incx));
  Datatype type = {r.type};
  auto axpy = [&](int at) { y.expect(at, r.alpha.value * x.get(at) + y.get(at)); };
  Trial(r.variant, r.named("axpy"), {n, r.alpha, &x, &y, Count{}}, axpy);
  Trial(r.with_suffix("_ex"), "axpy", {n, r.alpha, type, Typed{&x}, Typed{&y}, Count{}, type}, axpy);
  auto scal = [&](int at) { forwards.expect(at, r.alpha.value * forwards.get(at)); };
  Trial(r.variant, r.named("scal"), {n, r.alpha, &forwards, Count{}}, scal);
  Trial(r.with_suffix("_ex"), "scal", {n, r.alpha, type, Typed{&forwards}, Count{}, type}, scal);
  if (is_complex(r.type))
    Trial(r.variant, r.named(real_type(r.type) + std::string("scal")), {n, r.real(r.alpha), &forwards, Count{}},
          [&](int at) { forwards.expect(at, r.alpha.value.real() * forwards.get(at)); });
  Trial(r.variant, r.named("copy"), {n, &x, &y, Count{}}, [&](int at) { y.expect(at, x.get(at)); });
  Trial(r.variant, r.named("swap"), {n, &x, &y, Count{}}, [&](int at) {
    x.expect(at, y.get(at));
    y.expect(at, x.get(at));
  });
}

void reductions(const Round &r, long n) {
  auto x = vector(r.type, n, labs(r.incx));
  auto y = vector(r.type, n, r.incy);
  Datatype type = {r.type};
  Datatype real = {real_type(r.type)};
  for (int operation : {TRANSPOSE, CONJUGATE}) {
    Results dot = {r.type, [&](int at) { return (x.get(at).after(operation) * y.get(at))(0); }};
    std::string name = operation == CONJUGATE ? "dotc" : "dot";
    Trial(r.with_suffix("_ex"), name, {n, Typed{&x}, Typed{&y}, Count{}, dot, type, type});
    name = !is_complex(r.type) ? "dot" : operation == CONJUGATE ? "dotc" : "dotu";
    Trial(r.variant, r.named(name), {n, &x, &y, Count{}, dot});
  }
  auto magnitudes = [&](int at) {
    std::vector<double> all;
    for (Complex value : x.get(at).values) all.push_back(fabs(value.real()) + fabs(value.imag()));
    return all;
  };
  std::string prefix = is_complex(r.type) ? std::string{real.type, r.type} : std::string{r.type};
  Results norm = {real.type, [&](int at) { return sqrt((x.get(at).after(CONJUGATE) * x.get(at))(0)); }};
  Trial(r.variant, prefix + "nrm2", {n, &x, Count{}, norm});
  Trial(r.with_suffix("_ex"), "nrm2", {n, Typed{&x}, Count{}, norm, real, real});
  Trial(r.variant, prefix + "asum", {n, &x, Count{}, Results{real.type, [&](int at) {
    auto all = magnitudes(at);
    return std::accumulate(all.begin(), all.end(), 0.0);
  }}});
  for (bool is_max : {true, false})
    Trial(r.variant, "i" + r.named(is_max ? "amax" : "amin"), {n, &x, Count{}, Results{'i', [&](int at) {
      auto all = magnitudes(at);
      auto found = is_max ? std::max_element(all.begin(), all.end()) : std::min_element(all.begin(), all.end());
      return double(found - all.begin() + 1);
    }}});
}

void rotations(const Round &r) {
  auto x = vector(r.type, r.n, r.incx);
  auto y = vector(r.type, r.n, r.incy);
  auto apply = [&](int at, Complex h11, Complex h12, Complex h21, Complex h22) {
    x.expect(at, h11 * x.get(at) + h12 * y.get(at));
    y.expect(at, h21 * x.get(at) + h22 * y.get(at));
  };
  Scalar c = r.real(r.alpha);
  auto by = [&](Scalar s) { return [=](int at) { apply(at, c.value, s.value, -conj(s.value), c.value); }; };
  Trial(r.variant, r.named("rot"), {r.n, &x, &y, c, r.beta, Count{}}, by(r.beta));
  Scalar s = r.real(r.beta);
  Trial(r.with_suffix("_ex"), "rot",
        {r.n, Typed{&x}, Typed{&y}, c, s, Datatype{s.type}, Count{}, Datatype{r.type}}, by(s));
  if (is_complex(r.type)) Trial(r.variant, r.named(s.type + std::string("rot")), {r.n, &x, &y, c, s, Count{}}, by(s));

  // (3, 4) has the length 5.
  auto a = numbers(r.type, 1);
  auto b = a;
  auto sine = a;
  auto cosine = numbers(c.type, 1);
  Complex direction = is_complex(r.type) ? Complex(0, 1) : 1;
  for (int at = 0; at < MEMBERS; at++) {
    a.set(a.memory, at, single(3.0 * (at + 1) * direction));
    b.set(b.memory, at, single(4.0 * (at + 1)));
  }
  Trial(r.variant, r.named("rotg"), {&a, &b, &cosine, &sine, Count{}}, [&](int at) {
    a.expect(at, single(5.0 * (at + 1) * direction));
    if (!is_complex(r.type)) b.expect(at, single(1 / 0.6));
    cosine.expect(at, single(0.6));
    sine.expect(at, single(0.8 * direction));
  });
  if (is_complex(r.type)) return;

  auto param = numbers(r.type, 5);
  for (int at = 0; at < MEMBERS; at++) param.memory[at * param.stride] = rand() % 4 - 2;
  if (r.variant.is_on_device || r.variant.form == Variant::PLAIN)
    Trial(r.variant, r.named("rotm"), {r.n, &x, &y, &param, Count{}}, [&](int at) {
      Dense h = param.get(at);
      if (h(0) == -1.0) apply(at, h(1), h(3), h(2), h(4));
      if (h(0) == 0.0) apply(at, 1, h(3), h(2), 1);
      if (h(0) == 1.0) apply(at, h(1), 1, -1, h(4));
    });

  // Each row has d1, d2, x1 and y1, then what the first three become, and the parameters. A NaN is left as it was.
  const double cases[][12] = {
      {2, 1, 2, 1, 16. / 9, 8. / 9, 2.25, 0, NAN, -0.5, 0.25, NAN},
      {1, 2, 1, 2, 16. / 9, 8. / 9, 2.25, 1, 0.25, NAN, NAN, 0.5},
      {1, 1, 1, 0, 1, 1, 1, -2, NAN, NAN, NAN, NAN},
      {-1, 1, 1, 1, 0, 0, 0, -1, 0, 0, 0, 0},
      {0x1p26, 0x1p25, 2, 1, 32. / 9, 16. / 9, 9216, -1, 4096, -2048, 1024, 4096},
  };
  const double *row = cases[rand() % std::size(cases)];
  std::vector<Operand> given(4, a);
  for (int at = 0; at < MEMBERS * 4; at++) given[at % 4].set(given[at % 4].memory, at / 4, single(row[at % 4]));
  Trial(r.variant, r.named("rotmg"), {&given[0], &given[1], &given[2], &given[3], &param, Count{}}, [&](int at) {
    for (int which = 0; which < 3; which++) given[which].expect(at, single(row[4 + which]));
    param.expect(at, {5, 1, [&](int i, int) { return std::isnan(row[7 + i]) ? param.get(at)(i) : row[7 + i]; }});
  });
}

void general_level2(const Round &r) {
  bool is_turned = r.trans.value != NONE;
  auto x = vector(r.type, is_turned ? r.m : r.n, r.incx);
  auto y = vector(r.type, is_turned ? r.n : r.m, r.incy);
  auto a = general(r.type, r.m, r.n);
  auto product = [&](int at) {
    y.expect(at, r.alpha.value * (a.get(at).after(r.trans.value) * x.get(at)) + r.beta.value * y.get(at));
  };
  Trial(r.variant, r.named("gemv"), {r.trans, r.m, r.n, r.alpha, &a, &x, r.beta, &y, Count{}}, product);
  auto &left = is_turned ? x : y;
  auto &right = is_turned ? y : x;
  for (int operation : {TRANSPOSE, CONJUGATE}) {
    auto name = !is_complex(r.type) ? "ger" : operation == CONJUGATE ? "gerc" : "geru";
    Trial(r.variant, r.named(name), {r.m, r.n, r.alpha, &left, &right, &a, Count{}}, [&](int at) {
      a.expect(at, r.alpha.value * (left.get(at) * right.get(at).after(operation)) + a.get(at));
    });
  }
  long above = r.k / 2;
  a = band(r.type, r.m, r.n, r.k, above);
  Trial(r.variant, r.named("gbmv"), {r.trans, r.m, r.n, r.k, above, r.alpha, &a, &x, r.beta, &y, Count{}}, product);
}

// One triangle in each kind of storage, with the letter that the routines' names have for it.
std::vector<std::pair<char, Operand>> halves(const Round &r) {
  int uplo = r.uplo.value;
  auto banded = uplo == LOWER ? band(r.type, r.n, r.n, r.k, 0) : band(r.type, r.n, r.n, 0, r.k);
  return {{'f', triangle(r.type, r.n, uplo)}, {'p', packed(r.type, r.n, uplo)}, {'b', banded}};
}

// Only the banded routines take `k`, before this place.
std::vector<Argument> with_width(std::vector<Argument> arguments, char storage, int place, long k) {
  if (storage == 'b') arguments.insert(arguments.begin() + place, k);
  return arguments;
}

void symmetric_level2(const Round &r, int mirror) {
  auto x = vector(r.type, r.n, r.incx);
  auto y = vector(r.type, r.n, r.incy);
  bool is_hermitian = mirror == CONJUGATE;
  Scalar alpha = is_hermitian ? r.real(r.alpha) : r.alpha;
  for (auto &half : halves(r)) {
    char storage = half.first;
    Operand &a = half.second;
    std::string name = r.named(is_hermitian ? "h" : "s") + (storage != 'f' ? storage : is_hermitian ? 'e' : 'y');
    auto full = [&](int at) { return mirrored(a.get(at), r.uplo.value, mirror); };
    // Of the complex symmetric routines, only some exist.
    bool has_all = is_hermitian || !is_complex(r.type) || storage == 'f';
    if (has_all)
      Trial(r.variant, name + "mv", with_width({r.uplo, r.n, r.alpha, &a, &x, r.beta, &y, Count{}}, storage, 2, r.k),
            [&](int at) { y.expect(at, r.alpha.value * (full(at) * x.get(at)) + r.beta.value * y.get(at)); });
    if (storage == 'b') continue;
    Trial(r.variant, name + "r", {r.uplo, r.n, alpha, &x, &a, Count{}}, [&](int at) {
      if (alpha.value != 0.0) a.expect(at, alpha.value * (x.get(at) * x.get(at).after(mirror)) + full(at));
    });
    if (has_all)
      Trial(r.variant, name + "r2", {r.uplo, r.n, r.alpha, &x, &y, &a, Count{}}, [&](int at) {
        Dense term = r.alpha.value * (x.get(at) * y.get(at).after(mirror));
        if (r.alpha.value != 0.0) a.expect(at, term + term.after(mirror) + full(at));
      });
  }
}

void triangular_level2(const Round &r) {
  auto x = vector(r.type, r.n, r.incx);
  for (auto &half : halves(r)) {
    Operand &a = half.second;
    std::string name = r.named("t") + (half.first == 'f' ? 'r' : half.first);
    auto arguments = with_width({r.uplo, r.trans, r.diag, r.n, &a, &x, Count{}}, half.first, 4, r.k);
    auto full = [&](int at) { return triangular(a.get(at), r.diag.value).after(r.trans.value); };
    Trial(r.variant, name + "mv", arguments, [&](int at) { x.expect(at, full(at) * x.get(at)); });
    condition(a);
    Trial(r.variant, name + "sv", arguments, [&](int at) { x.expect(at, solved(full(at), x.get(at))); });
  }
}

void general_level3(const Round &r) {
  auto a = general(r.type, r.m, r.k, r.trans.value);
  auto b = general(r.type, r.k, r.n, r.other_trans.value);
  auto c = general(r.type, r.m, r.n);
  auto left = [&](int at) { return r.alpha.value * a.get(at).after(r.trans.value); };
  auto right = [&](int at) { return b.get(at).after(r.other_trans.value); };
  auto result = [&](int at) { return left(at) * right(at) + r.beta.value * c.get(at); };
  auto gemm = [&](int at) { c.expect(at, result(at)); };
  std::vector<Argument> arguments = {r.trans, r.other_trans, r.m, r.n, r.k, r.alpha, &a, &b, r.beta, &c, Count{}};
  Trial(r.variant, r.named("gemm"), arguments, gemm);

  arguments = {r.trans, r.other_trans, r.m, r.n, r.k, r.alpha, Typed{&a}, Typed{&b}, r.beta, Typed{&c}};
  if (r.variant.library->is_hipblas) {
    arguments.insert(arguments.end(), {Count{}, Enumerator{is_single(r.type) ? 2 : 7}, Enumerator{160}});
    Trial(r.with_suffix("_ex"), "gemm", arguments, gemm);
    arguments.push_back(Enumerator{0});
    Trial(r.with_suffix("ExWithFlags"), "gemm", arguments, gemm);
  } else {
    auto d = general(r.type, r.m, r.n);
    Enumerator zero = {0};
    arguments.insert(arguments.end(), {Typed{&d}, Count{}, Datatype{r.type}, zero, zero, zero});
    Trial(r.with_suffix("_ex"), "gemm", arguments, [&](int at) { d.expect(at, result(at)); });

    if (!is_complex(r.type) && r.trans.value != CONJUGATE && r.other_trans.value != CONJUGATE)
      for (int is_plus_min : {0, 1}) {
        arguments.resize(11);
        arguments.insert(arguments.end(), {Datatype{r.type}, Enumerator{is_plus_min}});
        Variant plain = {r.variant.library, Variant::PLAIN, false, r.variant.is_on_device};
        Trial(plain, "geam_ex", arguments, [&](int at) {
          Dense first = left(at);
          Dense second = r.alpha.value * right(at);
          Dense old = r.beta.value * c.get(at);
          d.expect(at, {d.rows, d.columns, [&](int i, int j) {
            double value = old(i, j).real();
            for (int k = 0; k < r.k; k++) {
              double sum = first(i, k).real() + second(k, j).real();
              value = is_plus_min ? value + fmin(first(i, k).real(), second(k, j).real()) : fmin(value, sum);
            }
            return value;
          }});
        });
      }

    a = general(r.type, r.n, r.k, r.trans.value);
    c = triangle(r.type, r.n, r.uplo.value);
    arguments = {r.uplo, r.trans, r.other_trans, r.n, r.k, r.alpha, &a, &b, r.beta, &c, Count{}};
    Trial(r.variant, r.named("gemmt"), arguments, gemm);
  }

  a = general(r.type, r.m, r.n, r.trans.value);
  b = general(r.type, r.m, r.n, r.other_trans.value);
  c = general(r.type, r.m, r.n);
  Trial(r.variant, r.named("geam"), {r.trans, r.other_trans, r.m, r.n, r.alpha, &a, r.beta, &b, &c, Count{}},
        [&](int at) { c.expect(at, left(at) + r.beta.value * right(at)); });

  a = general(r.type, r.m, r.n);
  bool is_left = r.side.value == LEFT;
  auto x = vector(r.type, is_left ? r.m : r.n, r.incx);
  Trial(r.variant, r.named("dgmm"), {r.side, r.m, r.n, &a, &x, &c, Count{}}, [&](int at) {
    Dense matrix = a.get(at);
    Dense factors = x.get(at);
    c.expect(at, {c.rows, c.columns, [&](int i, int j) { return matrix(i, j) * factors(is_left ? i : j); }});
  });
}

void symmetric_product(const Round &r, int mirror) {
  bool is_left = r.side.value == LEFT;
  auto a = triangle(r.type, is_left ? r.m : r.n, r.uplo.value);
  auto b = general(r.type, r.m, r.n);
  auto c = general(r.type, r.m, r.n);
  auto name = r.named(mirror == CONJUGATE ? "hemm" : "symm");
  Trial(r.variant, name, {r.side, r.uplo, r.m, r.n, r.alpha, &a, &b, r.beta, &c, Count{}}, [&](int at) {
    Dense full = mirrored(a.get(at), r.uplo.value, mirror);
    c.expect(at, r.alpha.value * (is_left ? full * b.get(at) : b.get(at) * full) + r.beta.value * c.get(at));
  });
}

void rank_updates(const Round &r, int mirror) {
  bool is_hermitian = mirror == CONJUGATE;
  std::string name = r.named(is_hermitian ? "her" : "syr");
  Enumerator trans = {r.trans.value == NONE ? NONE : mirror};
  auto a = general(r.type, r.n, r.k, trans.value);
  auto b = general(r.type, r.n, r.k, trans.value);
  auto c = triangle(r.type, r.n, r.uplo.value);
  Scalar alpha = is_hermitian ? r.real(r.alpha) : r.alpha;
  Scalar beta = is_hermitian ? r.real(r.beta) : r.beta;
  auto term = [&](int at, Scalar factor, const Operand &second) {
    return factor.value * (a.get(at).after(trans.value) * second.get(at).after(trans.value).after(mirror));
  };
  auto add = [&](int at, Scalar factor, const Dense &sum) {
    if (factor.value != 0.0 || beta.value != 1.0)
      c.expect(at, mirrored(sum + beta.value * c.get(at), r.uplo.value, mirror));
  };
  Trial(r.variant, name + "k", {r.uplo, trans, r.n, r.k, alpha, &a, beta, &c, Count{}},
        [&](int at) { add(at, alpha, term(at, alpha, a)); });
  std::vector<Argument> arguments = {r.uplo, trans, r.n, r.k, r.alpha, &a, &b, beta, &c, Count{}};
  Trial(r.variant, name + "kx", arguments, [&](int at) { add(at, r.alpha, term(at, r.alpha, b)); });
  Trial(r.variant, name + "2k", arguments,
        [&](int at) { add(at, r.alpha, term(at, r.alpha, b) + term(at, r.alpha, b).after(mirror)); });
  if (r.type != 'd' || r.variant.library->is_hipblas) return;
  a = general('s', r.n, r.k, trans.value);
  Trial({r.variant.library, Variant::PLAIN, false, r.variant.is_on_device}, "syrk_ex",
        {r.uplo, trans, r.n, r.k, alpha, Typed{&a}, beta, Typed{&c}, Datatype{'d'}},
        [&](int at) { add(at, alpha, term(at, alpha, a)); });
}

// `old` is the library of ROCm 5 that has the place of this round's.
void triangular_level3(const Round &r, const Library &old) {
  bool is_left = r.side.value == LEFT;
  long size = is_left ? r.m : r.n;
  auto a = triangle(r.type, size, r.uplo.value);
  auto b = general(r.type, r.m, r.n);
  auto c = general(r.type, r.m, r.n);
  auto full = [&](int at) { return triangular(a.get(at), r.diag.value).after(r.trans.value); };
  auto product = [&](int at) { return r.alpha.value * (is_left ? full(at) * b.get(at) : b.get(at) * full(at)); };
  auto with = [&](std::vector<Argument> rest) {
    rest.insert(rest.begin(), {r.side, r.uplo, r.trans, r.diag, r.m, r.n, r.alpha, &a, &b});
    return rest;
  };
  auto out_of_place = [&](int at) { c.expect(at, product(at)); };
  Trial(r.variant, r.named("trmm"), with({&c, Count{}}), out_of_place);
  Variant before = r.narrow();
  before.library = &old;
  Trial(before, r.named("trmm"), with({Count{}}), [&](int at) { b.expect(at, product(at)); });
  before.suffix = old.is_hipblas ? "Outofplace" : "";
  Trial(before, r.named(old.is_hipblas ? "trmm" : "trmm_outofplace"), with({&c, Count{}}), out_of_place);

  condition(a);
  auto solve = [&](int at) {
    int turn = is_left ? NONE : TRANSPOSE;
    b.expect(at, r.alpha.value * solved(full(at).after(turn), b.get(at).after(turn)).after(turn));
  };
  Trial(r.variant, r.named("trsm"), with({Count{}}), solve);
  Variant extended = r.narrow();
  extended.suffix = "_ex";
  Trial(extended, "trsm", with({Count{}, &c, Datatype{r.type}}), solve);

  auto inverse = general(r.type, size, size);
  Trial(r.narrow(), r.named("trtri"), {r.uplo, r.diag, size, &a, &inverse, Count{}}, [&](int at) {
    Dense identity = {a.rows, a.rows, [](int i, int j) { return double(i == j); }};
    inverse.expect(at, solved(triangular(a.get(at), r.diag.value), identity));
  });
}

int main() {
  const Library libraries[] = {"librocblas.so.5", "libhipblas.so.3"};
  const Library old_libraries[] = {"librocblas.so.3", "libhipblas.so.1"};
  for (char type : {'s', 'd', 'c', 'z'})
    // So many reach each of a routine's names in both pointer modes, and each combination of its enumerations.
    for (int round = 0; round < 24; round++) {
      auto factor = [&] {
        Complex any = any_number(type);
        return Scalar{type, rand() % 3 ? any : rand() % 2};
      };
      auto increment = [] { return std::vector<long>{1, 1, 2, -1, -3}[rand() % 5]; };
      int mix = (round * 7 + type) % 24;
      Round r = {{&libraries[round % 2], decltype(Variant::form)(round / 2 % 3), round / 6 % 2 == 1, round / 12 == 1}};
      r.type = type;
      r.side = {LEFT + mix / 12};
      r.uplo = {UPPER + mix / 6 % 2};
      r.trans = {NONE + mix / 2 % 3};
      r.diag = {STORED + mix % 2};
      r.other_trans = {NONE + rand() % 3};
      r.m = 1 + rand() % 40;
      r.n = 1 + rand() % 40;
      r.k = 1 + rand() % 9;
      r.incx = increment();
      r.incy = increment();
      r.alpha = factor();
      r.beta = factor();
      // Some calls are large enough to be cut into tasks and panels.
      bool is_large = round == type % 12;
      auto resized = [&](long m, long n, long k) {
        Round changed = r;
        if (is_large) std::tie(changed.m, changed.n, changed.k) = std::tuple(m, n, k);
        return changed;
      };
      vector_updates(r, is_large ? 20000 : r.n);
      reductions(r, is_large ? 20000 : r.n);
      rotations(r);
      general_level2(resized(350, 300, 170));
      triangular_level2(resized(0, 270, 250));
      general_level3(resized(300, 20, 70));
      triangular_level3(resized(90, 140, 0), old_libraries[round % 2]);
      for (int mirror = TRANSPOSE; mirror <= TRANSPOSE + is_complex(type); mirror++) {
        symmetric_level2(resized(0, 270, 250), mirror);
        symmetric_product(r.side.value == LEFT ? resized(530, 2, 0) : resized(2, 530, 0), mirror);
        rank_updates(resized(0, 100, 20), mirror);
      }
    }
  return failures > 0;
}
