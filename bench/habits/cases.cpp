// The host side of kernels.inc: sizes, inputs, and a plain CPU check of every result.
#include "harness.h"

static void gray_case() {
  const int n = 1 << 22;
  Buffer<unsigned char> out(n), rgb(3 * n, random_bits);
  measure("gray", [&] { LAUNCH(gray, {n}, {256}, out.on_device, rgb.on_device); }, [&] {
    out.pull();
    return sampled(n, [&](size_t i) { return out[i] == (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8; });
  });
}

static double from_half(unsigned short bits) {
  return bits < 1024 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
}

static void halves_case() {
  const int n = 1 << 22;
  auto positive = [](size_t) { return 0x3000 + random_bits() % 0x1000; };
  Buffer<unsigned short> out(n), x(n, positive), y(n, positive);
  measure("halves", [&] { LAUNCH(halves, {n}, {256}, out.on_device, x.on_device, y.on_device, 2.0f); }, [&] {
    out.pull();
    return sampled(n, [&](size_t i) { return near(from_half(out[i] & 0x7fff), std::max(2 * from_half(x[i]) - from_half(y[i]), 0.0), 1e-3); });
  });
}

static void crop_case() {
  const int channels = 32, side = 112, border = 3, wide = side + 2 * border, planes = 8 * channels, n = planes * side * side;
  Buffer<float> out(n), in(planes * wide * wide, random_unit), bias(channels, random_unit);
  measure("crop", [&] { LAUNCH(crop, {n}, {256}, out.on_device, in.on_device, bias.on_device, channels, side, border); }, [&] {
    out.pull();
    return sampled(n, [&](size_t i) {
      size_t plane = i / side / side;
      return out[i] == in[(plane * wide + i / side % side + border) * wide + i % side + border] + bias[plane % channels];
    });
  });
}

static void stride_case() {
  const long n = 3000000;
  Buffer<double> out(n), x(n, random_unit), y(n, random_unit);
  measure("stride", [&] { LAUNCH(stride, {240 * 256}, {256}, out.on_device, x.on_device, y.on_device, n); },
          [&] { out.pull(); return sampled(n, [&](size_t i) { return near(out[i], x[i] + 3 * y[i]); }); });
}

static void tiles_case() {
  const int n = 512;
  Buffer<float> c(n * n), a(n * n, random_unit), b(n * n, random_unit);
  measure("tiles", [&] { LAUNCH(tiles, {n / 4, n / 4}, {16, 16}, c.on_device, a.on_device, b.on_device, n); }, [&] {
    c.pull();
    return sampled(n * n, [&](size_t i) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
      return near(c[i], sum);
    });
  });
}

static void scan_case() {
  const int n = 1 << 21;
  Buffer<unsigned> out(n), in(n, random_bits);
  measure("scan", [&] { LAUNCH(scan, {n}, {256}, out.on_device, in.on_device); },
          [&] { out.pull(); return sampled(n, [&](size_t i) { return out[i] == in[i] + (i % 256 ? out[i - 1] : 0); }); });
}

static void bitonic_case() {
  const int n = 1 << 19;
  Buffer<unsigned> out(n), in(n, random_bits);
  measure("bitonic", [&] { LAUNCH(bitonic, {n}, {256}, out.on_device, in.on_device); }, [&] {
    std::vector<unsigned> want = in;
    for (int first = 0; first < n; first += 256) std::sort(&want[first], &want[first] + 256);
    out.pull();
    return out == want;
  });
}

static void softmax_case() {
  const int rows = 2048, width = 1000;
  Buffer<float> out(rows * width), in(rows * width, random_unit);
  measure("softmax", [&] { LAUNCH(softmax, {rows * 128}, {128}, out.on_device, in.on_device, width); }, [&] {
    out.pull();
    return sampled(rows * width, [&](size_t i) {
      double sum = 0;
      for (int k = 0; k < width; k++) sum += std::exp(in[i - i % width + k]);
      return near(out[i] * sum, std::exp(in[i]));
    });
  });
}

static void blur_case() {
  const int n = 1024;
  Buffer<float> out(n * n), in(n * n, random_unit), weights(25, random_unit);
  measure("blur", [&] { LAUNCH(blur, {n, n}, {16, 16}, out.on_device, in.on_device, weights.on_device, n); }, [&] {
    out.pull();
    return sampled(n * n, [&](size_t i) {
      double sum = 0;
      for (int k = 0; k < 25; k++) sum += weights[k] * in[std::clamp<int>(i / n + k / 5 - 2, 0, n - 1) * n + std::clamp<int>(i % n + k % 5 - 2, 0, n - 1)];
      return near(out[i], sum);
    });
  });
}

static void crc_case() {
  const int n = 1 << 20;
  Buffer<unsigned> out(n), in(n, random_bits), table(256, random_bits);
  measure("crc", [&] { LAUNCH(crc, {n}, {256}, out.on_device, in.on_device, table.on_device); }, [&] {
    out.pull();
    return sampled(n, [&](size_t i) {
      unsigned sum = in[i];
      for (int round = 0; round < 16; round++) sum = table[sum & 255] ^ (sum >> 8);
      return out[i] == sum;
    });
  });
}

static void tally_case() {
  const int n = 1 << 19;
  Buffer<unsigned> counts(1 << 16), in(n, random_bits);
  measure("tally", [&] { counts.push(); LAUNCH(tally, {n}, {256}, counts.on_device, in.on_device); }, [&] {
    std::vector<unsigned> want(1 << 16);
    for (unsigned v : in) want[v >> 16]++;
    counts.pull();
    return counts == want;
  });
}

static void particles_case() {
  const int n = 1 << 20;
  Buffer<float> out(4 * n), in(4 * n, random_unit);
  measure("particles", [&] { LAUNCH(particles, {n}, {256}, out.on_device, in.on_device, 0.5f); }, [&] {
    out.pull();
    return sampled(n, [&](size_t i) {
      const float *p = &in[4 * i], *q = &out[4 * i], scale = 0.5 / std::sqrt(p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + 1);
      return near(q[0], p[0] + p[1] * scale) && near(q[1], p[1] - p[2] * scale) && near(q[2], p[2] + p[3] * scale) && q[3] == p[3];
    });
  });
}

static void matvec_case() {
  const int rows = 4096, width = 1000;
  Buffer<float> out(rows), a(rows * width, random_unit), x(width, random_unit);
  measure("matvec", [&] { LAUNCH(matvec, {rows}, {64}, out.on_device, a.on_device, x.on_device, width); }, [&] {
    out.pull();
    return sampled(rows, [&](size_t row) {
      double sum = 0;
      for (int k = 0; k < width; k++) sum += a[row * width + k] * x[k];
      return near(out[row], sum);
    });
  });
}

#ifdef __HIP__
static void shuffles_case() {
  const int n = 1 << 22;
  Buffer<float> out(n / 32), in(n, random_unit);
  measure("shuffles", [&] { LAUNCH(shuffles, {n}, {256}, out.on_device, in.on_device); }, [&] {
    out.pull();
    return sampled(n / 32, [&](size_t wave) {
      double sum = 0;
      for (int lane = 0; lane < 32; lane++) sum += in[32 * wave + lane];
      return near(out[wave], sum);
    });
  });
}

static void matrix_case() {
  const int n = 512;
  Buffer<_Float16> a(n * n, random_unit), b(n * n, random_unit);
  Buffer<float> c(n * n);
  measure("matrix", [&] { LAUNCH(matrix, {4 * n, n / 16}, {64}, c.on_device, a.on_device, b.on_device, n); }, [&] {
    c.pull();
    return sampled(n * n, [&](size_t i) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += double(a[i / n * n + k]) * double(b[i % n * n + k]);
      return near(c[i], sum);
    });
  });
}
#endif

int main(int argc, char** argv) {
  std::vector<std::pair<std::string, void (*)()>> cases = {
      CASE(gray), CASE(halves), CASE(crop), CASE(stride), CASE(tiles), CASE(scan), CASE(bitonic),
      CASE(softmax), CASE(blur), CASE(crc), CASE(tally), CASE(particles), CASE(matvec)};
#ifdef __HIP__
  // These have no peer, so they run only by name.
  if (argc > 1) cases.insert(cases.end(), {CASE(shuffles), CASE(matrix)});
#endif
  return run_cases(argc, argv, cases);
}
