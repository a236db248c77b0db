// hipFFT with its data spread among devices, against the definition of the transform.
// gpus: gfx900
// rukh: --gpu gfx900,gfx900
// cc: -ldl
#include "fourier.h"

enum { INPUT, OUTPUT, IN_PLACE };
enum { TO_DEVICES, TO_HOST };

// hipLibXtDesc.
struct Descriptor {
  int version;
  struct {
    int version, count, devices[64];
    void *data[64];
    size_t sizes[64];
  } *slices;
};

int main() {
  const int H = 5, W = 6;
  int n[] = {H, W}, devices[] = {1, 0}, absent[] = {0, 2};
  // A batch is shared out by its members, and one transform by its rows.
  for (int batch : {3, 1})
    for (bool is_in_place : {false, true}) {
      void *plan;
      size_t work_sizes[] = {7, 7};
      Descriptor *in, *out;
      EXPECT(fft("hipfftCreate", &plan) == 0 && fft("hipfftXtSetGPUs", plan, 2, absent) == 4);
      EXPECT(fft("hipfftXtSetGPUs", plan, 2, devices) == 0);
      EXPECT(fft("hipfftMakePlanMany", plan, 2, n, nullptr, 0, 0, nullptr, 0, 0, Z2Z, batch, work_sizes) == 0);
      EXPECT(work_sizes[1] == 0 && fft("hipfftXtMalloc", plan, &in, is_in_place ? IN_PLACE : INPUT) == 0);
      if (is_in_place) out = in;
      else EXPECT(fft("hipfftXtMalloc", plan, &out, OUTPUT) == 0);

      std::vector<Complex> values(3 * H * W);
      EACH(W) values[(m * H + y) * W + x] = given(m, y, x);
      EXPECT(fft("hipfftXtMemcpy", plan, in, values.data(), TO_DEVICES) == 0);
      int first_share = batch > 1 ? H * W : 2 * W;
      hipPointerAttribute_t owner;
      Complex start;
      OK(hipPointerGetAttributes(&owner, in->slices->data[0]));
      OK(hipMemcpy(&start, in->slices->data[1], sizeof start, hipMemcpyDeviceToHost));
      EXPECT(in->slices->count == 2 && in->slices->devices[0] == 1 && owner.device == 1);
      EXPECT(in->slices->sizes[0] == first_share * sizeof(Complex) && start == values[first_share]);

      EXPECT(fft("hipfftXtExecDescriptorZ2Z", plan, in, out, BACKWARD) == 0);
      EXPECT(fft("hipfftXtMemcpy", plan, values.data(), out, TO_HOST) == 0);
      EACH(W) EXPECT(m >= batch || abs(values[(m * H + y) * W + x] - wanted(m, y, x, H, W, BACKWARD, false)) < 1e-12);
      EXPECT(fft("hipfftXtFree", in) == 0 && fft("hipfftXtExecDescriptor", plan, in, out, FORWARD) == 4);
    }
}
