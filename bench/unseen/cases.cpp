// The host side of kernels.inc: sizes and inputs.
#include "harness.h"
#include "on_host.h"

static void rotary_case() {
  const int features = 128, positions = 512, tokens = 16384;
  Floats out(tokens * features), in(tokens * features, random_unit), turns(positions * features, random_unit);
  MEASURE(rotary, (Size{features / 2, tokens}), (Size{64, 4}), out, in, turns, features, positions);
}

static void standardise_case() {
  const int rows = 4096, width = 768;
  Floats out(rows * width), in(rows * width, random_unit);
  MEASURE(standardise, line(rows * 128), line(128), out, in, width);
}

static void patches_case() {
  const int side = 56, channels = 64, count = channels * 9 * side * side;
  Floats out(count), in(channels * side * side, random_unit);
  MEASURE(patches, line(count), ROW, out, in, side, count);
}

static void lattice_case() {
  const int side = 768;
  const float rate = 0.6f;
  Floats out(5 * side * side), in(5 * side * side, random_unit);
  MEASURE(lattice, square(side), (Size{32, 8}), out, in, side, rate);
}

static void overlaps_case() {
  const int count = 4096;
  const float share = 0.125f;
  Words out(count * count / 32);
  // Sixteenths keep all arithmetic exact, so that a fused step decides nothing.
  Floats boxes(4 * count, [](size_t) { return random_bits() % 16 / 16.0f; });
  MEASURE(overlaps, (Size{count, count / 32}), line(64), out, boxes, count, share);
}

static void forest_case() {
  const int n = 1 << 15, trees = 32;
  Floats out(n), samples(16 * n, random_unit), limits(256 * trees, random_unit);
  Words features(256 * trees, [](size_t) { return random_bits() % 16; });
  MEASURE(forest, line(n), ROW, out, samples, features, limits, trees);
}

static void base64_case() {
  const int n = 1 << 21;
  Bytes out(4 * n), in(3 * n, random_bits);
  MEASURE(base64, line(n), ROW, out, in);
}

static void backproject_case() {
  const int side = 256, count = 90;
  Floats out(side * side), views(count * (2 * side + 1), random_unit), directions(2 * count, random_unit);
  MEASURE(backproject, square(side), SQUARE, out, views, directions, count, side);
}

static void hamming_case() {
  const int n = 4096, count = 512;
  Words out(n), codes(8 * n, random_bits), known(8 * count, random_bits);
  MEASURE(hamming, line(n), line(128), out, codes, known, count);
}

static void orbits_case() {
  const int count = 1 << 15, steps = 200;
  Buffer<double> out(count), starts(3 * count, random_unit);
  MEASURE(orbits, line(count), ROW, out, starts, steps, count);
}

int main(int argc, char** argv) {
  return run_cases(argc, argv,
                   {CASE(rotary), CASE(standardise), CASE(patches), CASE(lattice), CASE(overlaps), CASE(forest),
                    CASE(base64), CASE(backproject), CASE(hamming), CASE(orbits)});
}
