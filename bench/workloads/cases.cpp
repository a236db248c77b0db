// The host side of kernels.inc: sizes and inputs.
#include "harness.h"
#include "on_host.h"

static auto below(unsigned limit) { return [=](size_t) { return random_bits() % limit; }; }

static void convolve_case() {
  const int channels = 16, side = 56, filters = 32, count = filters * side * side;
  Floats out(count), in(channels * side * side, random_unit), weights(filters * channels * 9, random_unit);
  MEASURE(convolve, line(count), ROW, out, in, weights, channels, side, count);
}

static void edges_case() {
  const int width = 3840, height = 2160;
  Bytes out(width * height), in(width * height, below(60));
  MEASURE(edges, (Size{width, height}), SQUARE, out, in, width, height);
}

static void frontier_case() {
  const int n = 1 << 19;
  unsigned total = 0;
  Words next(n), level(n, [](size_t) { return random_bits() % 8 == 0; });
  Words starts(n + 1, [&](size_t) { return total += random_bits() % 12; }), targets(total, below(n));
  MEASURE(frontier, line(n), ROW, next, level, starts, targets);
}

static void relax_case() {
  const int n = 2048, via = 77;
  Words out(n * n), distance(n * n, below(1000));
  MEASURE(relax, square(n), SQUARE, out, distance, via, n);
}

static void adam_case() {
  const int n = 3000000;
  const float rate = 0.01f;
  Floats out(3 * n), state(4 * n, random_unit);
  MEASURE(adam, line(1024 * 256), ROW, out, state, rate, n);
}

static void quantized_case() {
  const int n = 384;
  Words out(n * n);
  Bytes a(n * n, random_bits), b(n * n, random_bits);
  MEASURE(quantized, square(n), SQUARE, out, a, b, n);
}

static void nibbles_case() {
  const int rows = 8192, width = 4096;
  Floats out(rows), x(width, random_unit);
  Words packed(rows * width / 8, random_bits);
  MEASURE(nibbles, line(rows), line(128), out, packed, x, width, rows);
}

static void rays_case() {
  const int side = 768, count = 64;
  Floats out(side * side), spheres(4 * count, random_unit);
  MEASURE(rays, square(side), SQUARE, out, spheres, count, side);
}

static void find_case() {
  const int n = 1 << 22, length = 12;
  Bytes out(n), text(n + length, below(4)), word(length, below(4));
  MEASURE(find, line(n), ROW, out, text, word, length);
}

static void edits_case() {
  const int n = 1 << 14, length = 40;
  Words out(n);
  Bytes words(n * length, below(4)), query(length, below(4));
  MEASURE(edits, line(n), line(64), out, words, query, length);
}

static void primes_case() {
  const int n = 1 << 17;
  Bytes out(n);
  MEASURE(primes, line(n), ROW, out);
}

static void permute_case() {
  const int channels = 48, side = 56, n = 16 * channels * side * side;
  Floats out(n), in(n, random_unit);
  MEASURE(permute, line(n), ROW, out, in, channels, side);
}

static void probe_case() {
  const unsigned n = 1 << 20, size = 100003;
  Words out(n), table(size, random_bits), keys(n, random_bits);
  MEASURE(probe, line(n), ROW, out, table, keys, size);
}

static void argmax_case() {
  const int rows = 4096, width = 1000;
  Words out(rows);
  Floats in(rows * width, random_unit);
  MEASURE(argmax, line(rows * 256), ROW, out, in, width);
}

static void philox_case() {
  const unsigned n = 1 << 22, seed = 1234;
  Words out(n);
  MEASURE(philox, line(n), ROW, out, seed);
}

static void tridiagonal_case() {
  const int n = 50048, length = 40;
  Floats out(n * length), in(n * length, random_unit);
  MEASURE(tridiagonal, line(n), line(128), out, in, length, n);
}

static void colours_case() {
  const int width = 3840, height = 2160;
  Bytes rgb(3 * width * height), planes(width * height * 3 / 2, random_bits);
  MEASURE(colours, (Size{width, height}), (Size{32, 8}), rgb, planes, width, height);
}

static void curve_case() {
  const int n = 1 << 21;
  Floats out(n), in(n, random_unit);
  MEASURE(curve, line(n), ROW, out, in);
}

static void paths_case() {
  const int n = 100096, steps = 40;
  Words out(n), cost(n * steps, below(10));
  MEASURE(paths, line(n), ROW, out, cost, steps, n);
}

static void neighbours_case() {
  const int n = 1 << 15, count = 96;
  Floats out(n), atoms(4 * n, random_unit);
  Words lists(n * count, [](size_t at) { return (at + random_bits() % 1000) % n; });
  MEASURE(neighbours, line(n), line(128), out, atoms, lists, count, n);
}

static void shorts_case() {
  const int n = 8000000, gain = 100;
  Buffer<unsigned short> out(n), left(n, random_bits), right(n, random_bits);
  MEASURE(shorts, line(n), ROW, out, left, right, gain, n);
}

static void ranks_case() {
  const int n = 1 << 19;
  Words out(n), keys(n, random_bits);
  MEASURE(ranks, line(n), line(128), out, keys);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv,
                   {CASE(convolve), CASE(edges), CASE(frontier), CASE(relax), CASE(adam), CASE(quantized), CASE(nibbles),
                    CASE(rays), CASE(find), CASE(edits), CASE(primes), CASE(permute), CASE(probe), CASE(argmax),
                    CASE(philox), CASE(tridiagonal), CASE(colours), CASE(curve), CASE(paths), CASE(neighbours),
                    CASE(shorts), CASE(ranks)});
}
