// Calls hipFFT by name, and gives the transform of a batch of three by its definition.
#pragma once
#include "check.h"
#include <complex>
#include <dlfcn.h>
#include <vector>

using Complex = std::complex<double>;
enum { D2Z = 0x6a, Z2D = 0x6c, Z2Z = 0x69, FORWARD = -1, BACKWARD = 1 };

template <class... A> int fft(const char *name, A... arguments) {
  return ((int (*)(A...))dlsym(dlopen("libhipfft.so", RTLD_NOW), name))(arguments...);
}

Complex given(int member, int y, int x) { return {sin(member + y * 1.3 + x * x), cos(member * y + x * 0.7)}; }

Complex wanted(int member, int v, int u, int height, int width, int sign, bool is_real) {
  Complex sum;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      Complex value = is_real ? given(member, y, x).real() : given(member, y, x);
      sum += value * std::polar(1.0, sign * 2 * M_PI * (double(v * y) / height + double(u * x) / width));
    }
  return sum;
}

#define EACH(width) for (int m = 0; m < 3; m++) for (int y = 0; y < H; y++) for (int x = 0; x < (width); x++)
