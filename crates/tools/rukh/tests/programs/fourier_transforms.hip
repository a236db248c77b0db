// hipFFT against the definition of the transform: the layouts that TensorFlow never uses, and mistakes.
// gpus: gfx900
// cc: -ldl
// prints: hipfftExecZ2Z: odata needs
#include "fourier.h"

int main() {
  const int H = 6, ROOM = 4096;
  Complex *in, *out;
  void *plan;
  hipStream_t stream;
  OK(hipHostMalloc(&in, ROOM * sizeof(Complex)));
  OK(hipHostMalloc(&out, ROOM * sizeof(Complex)));
  OK(hipStreamCreate(&stream));

  for (int W : {1, 8, 13}) {
    // Interleaved members in, and padded rows out, which keep their gaps.
    int n[] = {H, W}, in_stored[] = {H, W + 1}, out_stored[] = {H, W + 2}, half = W / 2 + 1;
    size_t work_size;
    EXPECT(fft("hipfftPlanMany", &plan, 2, n, in_stored, 3, 1, nullptr, 2, 400, Z2Z, 3) == 4);
    EXPECT(fft("hipfftPlanMany", &plan, 2, n, nullptr, 3, 1, out_stored, 2, 400, Z2Z, 3) == 4);
    EXPECT(fft("hipfftPlanMany", &plan, 2, n, nullptr, -1, 1, nullptr, 2, 400, Z2Z, 3) == 4);
    EXPECT(fft("hipfftCreate", &plan) == 0 && fft("hipfftExtPlanScaleFactor", plan, 0.5) == 0);
    EXPECT(fft("hipfftMakePlanMany", plan, 2, n, in_stored, 3, 1, out_stored, 2, 400, Z2Z, 3, &work_size) == 0);
    // This factor comes too late to count.
    EXPECT(fft("hipfftSetStream", plan, stream) == 0 && fft("hipfftExtPlanScaleFactor", plan, 9.0) == 0);
    for (int sign : {FORWARD, BACKWARD})
      for (Complex *to : {out, in}) {
        std::fill(out, out + ROOM, 7);
        EACH(W) in[m + 3 * (y * (W + 1) + x)] = given(m, y, x);
        EXPECT(fft("hipfftExecZ2Z", plan, in, to, sign) == 0);
        OK(hipStreamSynchronize(stream));
        EACH(W) EXPECT(abs(to[m * 400 + 2 * (y * (W + 2) + x)] - 0.5 * wanted(m, y, x, H, W, sign, false)) < 1e-12);
        EACH(W) EXPECT(out[m * 400 + 2 * (y * (W + 2) + x) + 1] == 7.0);
      }
    EXPECT(fft("hipfftExecZ2Z", plan, in, out + ROOM - 1, FORWARD) == 8);
    EXPECT(fft("hipfftExecZ2Z", plan, in, out, 0) == 6 && fft("hipfftExecD2Z", plan, in, out) == 1);
    EXPECT(fft("hipfftDestroy", plan) == 0 && fft("hipfftExecZ2Z", plan, in, out, FORWARD) == 1);

    // In place, a real row has the room of its transform.
    double *real = (double *)in;
    EACH(W) real[(m * H + y) * 2 * half + x] = given(m, y, x).real();
    EXPECT(fft("hipfftPlanMany", &plan, 2, n, nullptr, 0, 0, nullptr, 0, 0, D2Z, 3) == 0);
    EXPECT(fft("hipfftExecD2Z", plan, real, in) == 0);
    OK(hipDeviceSynchronize());
    EACH(half) EXPECT(abs(in[(m * H + y) * half + x] - wanted(m, y, x, H, W, FORWARD, true)) < 1e-12);
    EXPECT(fft("hipfftPlanMany", &plan, 2, n, nullptr, 0, 0, nullptr, 0, 0, Z2D, 3) == 0);
    EXPECT(fft("hipfftExecZ2D", plan, in, real) == 0);
    OK(hipDeviceSynchronize());
    EACH(W) EXPECT(fabs(real[(m * H + y) * 2 * half + x] - H * W * given(m, y, x).real()) < 1e-12);
  }
  EXPECT(fft("hipfftPlan1d", &plan, 0, Z2Z, 1) == 8 && fft("hipfftPlan1d", &plan, 8, 5, 1) == 4);
  EXPECT(fft("hipfftPlan3d", &plan, 1 << 30, 1 << 30, 1 << 30, Z2Z) == 0);
  EXPECT(fft("hipfftExecZ2Z", plan, in, out, FORWARD) == 8);
}
