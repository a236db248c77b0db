// The host side of kernels.inc: sizes and inputs.
#include "harness.h"
#include "on_host.h"

static void matmul_case() {
  const int n = 400;
  Floats c(n * n), a(n * n, random_unit), b(n * n, random_unit);
  MEASURE(matmul, square(n), SQUARE, c, a, b, n);
}

static void options_case() {
  const int n = 1 << 21;
  Floats call(n), in(3 * n, random_unit);
  MEASURE(options, line(n), line(128), call, in, n);
}

static void fir_case() {
  const int n = 1 << 20, count = 33;
  Floats out(n), in(n, random_unit), taps(count, random_unit);
  MEASURE(fir, line(n), ROW, out, in, taps, count, n);
}

static void halo_case() {
  const int n = 1520;
  Floats out(n * n), in(n * n, random_unit);
  MEASURE(halo, square(n), SQUARE, out, in, n);
}

static void nearest_case() {
  const int n = 1 << 15, count = 16, width = 24;
  Floats out(n), points(n * width, random_unit), centres(count * width, random_unit);
  MEASURE(nearest, line(n), ROW, out, points, centres, count, width);
}

static void search_case() {
  const int n = 50000, count = 1 << 18;
  Words out(count), sorted(n, random_bits), keys(count, random_bits);
  std::sort(sorted.begin(), sorted.end());
  sorted.push();
  MEASURE(search, line(count), ROW, out, sorted, keys, n);
}

static void heat_case() {
  const int n = 128;
  Buffer<double> out(n * n * n), in(n * n * n, random_unit);
  MEASURE(heat, square(n), (Size{32, 4}), out, in, n);
}

static void rms_case() {
  const int rows = 2048, width = 1500;
  Floats out(rows * width), in(rows * width, random_unit), gain(width, random_unit);
  MEASURE(rms, line(rows * 256), ROW, out, in, gain, width);
}

static void darts_case() {
  Words out(1 << 16);
  MEASURE(darts, line(out.size()), ROW, out, 200);
}

static void collatz_case() {
  Words out(1 << 17);
  MEASURE(collatz, line(out.size()), ROW, out);
}

static void resize_case() {
  const int from = 1000, to = 1536;
  Floats out(to * to), in(from * from, random_unit);
  MEASURE(resize, square(to), SQUARE, out, in, from, to);
}

static void life_case() {
  const int n = 1200;
  Bytes out(n * n), in(n * n, random_bits);
  MEASURE(life, square(n), SQUARE, out, in, n);
}

static void median_case() {
  const int n = 1 << 17, count = 11;
  Floats out(n), in(n + count, random_unit);
  MEASURE(median, line(n), ROW, out, in, count);
}

static void butterfly_case() {
  const int n = 1 << 21;
  Floats out(2 * n), in(2 * n, random_unit);
  MEASURE(butterfly, line(n / 2), ROW, out, in, 1024, n);
}

static void decay_case() {
  Buffer<double> out(1 << 20), in(out.size(), random_unit);
  MEASURE(decay, line(out.size()), ROW, out, in);
}

static void gelu_case() {
  const int n = 3000000;
  Floats out(n), in(n, random_unit);
  MEASURE(gelu, line(512 * 256), ROW, out, in, n);
}

static void bodies_case() {
  const int n = 1 << 19;
  Floats out(7 * n), in(7 * n, random_unit);
  MEASURE(bodies, line(n), ROW, out, in, 0.1f);
}

static void pool_case() {
  const int side = 1920, window = 3, n = side * side / window / window;
  Floats out(n), in(side * side, random_unit);
  MEASURE(pool, line(n), ROW, out, in, side, window);
}

static void interleaved_case() {
  Words out(1 << 21), in(out.size(), random_bits);
  MEASURE(interleaved, line(out.size() / 2), ROW, out, in);
}

static void embed_case() {
  const size_t rows = 5000, width = 96, count = 1 << 14;
  Floats out(count * width), table(rows * width, random_unit);
  Words words(count, random_bits);
  MEASURE(embed, line(out.size()), ROW, out, table, words, rows, width);
}

static void digest_case() {
  const int n = 1 << 16, length = 100;
  Words out(n);
  Bytes text(n * length, random_bits);
  MEASURE(digest, line(n), ROW, out, text, length);
}

static void forces_case() {
  const int n = 4096;
  Floats out(n), bodies(4 * n, random_unit);
  MEASURE(forces, line(n), line(128), out, bodies, n);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv, {CASE(matmul), CASE(options), CASE(fir), CASE(halo), CASE(nearest), CASE(search), CASE(heat),
                                CASE(rms), CASE(darts), CASE(collatz), CASE(resize), CASE(life), CASE(median), CASE(butterfly),
                                CASE(decay), CASE(gelu), CASE(bodies), CASE(pool), CASE(interleaved), CASE(embed), CASE(digest),
                                CASE(forces)});
}
