// hipFFT's Xt functions against the definition of the transform: callbacks and halves.
// gpus: gfx900 gfx1030
// also: gfx1201 gfx942 gfx1100
// cc: -ldl
// prints: hipfftXtSetCallback: cbtype is not that of the plan's elements
#include "fourier.h"

enum { R2C = 0x2a, LOAD_COMPLEX_DOUBLE = 1, LOAD_REAL, STORE_COMPLEX = 4, STORE_REAL_DOUBLE = 7 };
enum { REAL_HALF = 2, COMPLEX_FLOAT = 4, COMPLEX_HALF = 6 };
constexpr int H = 5, W = 70, HALF = W / 2 + 1;

// The program's buffer holds shorts, of which the transform knows nothing.
__device__ float widen(void *data, size_t offset, void *info, void *shared) {
  return ((short *)data)[offset] * *(float *)info + (shared ? 1000 : 0);
}

__device__ void swap_parts(void *data, size_t offset, float2 element, void *info, void *shared) {
  ((float2 *)shared)[threadIdx.x] = element;
  ((float2 *)data)[offset] = {((volatile float *)shared)[2 * threadIdx.x + 1], element.x};
}

__device__ double2 halve(void *data, size_t offset, void *, void *) { return ((double2 *)data)[offset] * 0.5; }

__device__ void add_offset(void *data, size_t offset, double element, void *, void *) {
  ((double *)data)[offset] = element + offset;
}

__device__ void *callbacks[] = {(void *)widen, (void *)swap_parts, (void *)halve, (void *)add_offset};

int main() {
  void *functions[4], *plan;
  Complex *in, *out;
  float *factor;
  size_t size;
  int n[] = {H, W}, in_stored[] = {H, W + 3}, out_stored[] = {H, HALF};
  OK(hipMemcpyFromSymbol(functions, callbacks, sizeof functions));
  OK(hipHostMalloc(&in, 3 * H * W * sizeof(Complex)));
  OK(hipHostMalloc(&out, 3 * H * W * sizeof(Complex)));
  OK(hipHostMalloc(&factor, sizeof(float)));

  *factor = 0x1p-14;
  EACH(W) ((short *)in)[m * 1000 + 2 * (y * (W + 3) + x)] = lround(given(m, y, x).real() / *factor);
  EXPECT(fft("hipfftPlanMany", &plan, 2, n, in_stored, 2, 1000, out_stored, 1, H * HALF, R2C, 3) == 0);
  EXPECT(fft("hipfftXtSetCallback", plan, &functions[2], LOAD_COMPLEX_DOUBLE, nullptr) == 4);
  EXPECT(fft("hipfftXtSetCallback", plan, &functions[0], LOAD_REAL, &factor) == 0);
  EXPECT(fft("hipfftXtSetCallback", plan, &functions[1], STORE_COMPLEX, nullptr) == 0);
  EXPECT(fft("hipfftXtSetCallbackSharedSize", plan, STORE_COMPLEX, 1024 * sizeof(float2)) == 0);
  for (bool swaps : {true, false}) {
    EXPECT(fft("hipfftExecR2C", plan, in, out) == 0);
    OK(hipDeviceSynchronize());
    EACH(HALF) {
      float2 got = ((float2 *)out)[(m * H + y) * HALF + x];
      Complex value = swaps ? Complex(got.y, got.x) : Complex(got.x, got.y);
      EXPECT(abs(value - wanted(m, y, x, H, W, FORWARD, true)) < 0.01);
    }
    EXPECT(fft("hipfftXtClearCallback", plan, STORE_COMPLEX) == 0);
  }
  EXPECT(fft("hipfftDestroy", plan) == 0);

  // In place, and from a graph.
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  EXPECT(fft("hipfftPlanMany", &plan, 2, n, nullptr, 0, 0, nullptr, 0, 0, Z2D, 3) == 0);
  EXPECT(fft("hipfftXtSetCallback", plan, &functions[2], LOAD_COMPLEX_DOUBLE, nullptr) == 0);
  EXPECT(fft("hipfftXtSetCallback", plan, &functions[3], STORE_REAL_DOUBLE, nullptr) == 0);
  OK(hipStreamCreate(&stream));
  EXPECT(fft("hipfftSetStream", plan, stream) == 0);
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  EXPECT(fft("hipfftXtExec", plan, in, in, 0) == 0);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  EACH(HALF) in[(m * H + y) * HALF + x] = wanted(m, y, x, H, W, FORWARD, true);
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  EACH(W) {
    int offset = (m * H + y) * 2 * HALF + x;
    EXPECT(fabs(((double *)in)[offset] - offset - 0.5 * H * W * given(m, y, x).real()) < 1e-9);
  }

  long long lens[] = {H, W};
  auto make_halves = [&](int execution) {
    return fft("hipfftXtMakePlanMany", plan, 2, lens, nullptr, 1ll, 0ll, REAL_HALF, nullptr, 1ll, 0ll, COMPLEX_HALF,
               3ll, &size, execution);
  };
  EXPECT(fft("hipfftCreate", &plan) == 0 && make_halves(COMPLEX_FLOAT) == 4 && make_halves(COMPLEX_HALF) == 0);
  EACH(W) ((_Float16 *)in)[(m * H + y) * W + x] = float(given(m, y, x).real());
  EXPECT(fft("hipfftXtExec", plan, in, out, FORWARD) == 0);
  OK(hipDeviceSynchronize());
  EACH(HALF) {
    _Float16 *got = (_Float16 *)out + 2 * ((m * H + y) * HALF + x);
    EXPECT(abs(Complex(float(got[0]), float(got[1])) - wanted(m, y, x, H, W, FORWARD, true)) < 0.1);
  }
}
