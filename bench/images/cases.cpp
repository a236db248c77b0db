// The host side of kernels.inc: a picture of four channels, as bytes and as floats.
#include "harness.h"

const size_t SIDE = 768;
const size_t NEW_SIDE = 1024;

#ifdef __HIP__
template <class T> hipTextureObject_t make_image(const std::vector<T>& channels) {
  const int bits = 8 * sizeof(T);
  auto format = hipCreateChannelDesc(bits, bits, bits, bits, bits == 8 ? hipChannelFormatKindUnsigned : hipChannelFormatKindFloat);
  hipResourceDesc resource = {};
  MUST(hipMallocArray(&resource.res.array.array, &format, SIDE, SIDE));
  const size_t row = 4 * SIDE * sizeof(T);
  MUST(hipMemcpy2DToArray(resource.res.array.array, 0, 0, channels.data(), row, row, SIDE, hipMemcpyHostToDevice));
  hipTextureDesc how = {};
  how.addressMode[0] = how.addressMode[1] = hipAddressModeClamp;
  how.filterMode = hipFilterModeLinear;
  how.readMode = bits == 8 ? hipReadModeNormalizedFloat : hipReadModeElementType;
  hipTextureObject_t texture;
  MUST(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  return texture;
}
#else
template <class T> cl_mem make_image(std::vector<T>& channels) {
  cl_image_format format = {CL_RGBA, sizeof(T) == 1 ? CL_UNORM_INT8 : CL_FLOAT};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, SIDE, SIDE};
  return clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, channels.data(), nullptr);
}
#endif

// `one` is what a channel holds at full brightness.
template <class T> void measure_resize(const char* name, float one) {
  std::vector<T> channels(4 * SIDE * SIDE);
  for (T& channel : channels) channel = one * random_unit();
  auto image = make_image(channels);
  Buffer<float> out(4 * NEW_SIDE * NEW_SIDE);
  const float scale = float(SIDE) / NEW_SIDE;
  auto is_right = [&](size_t at) {
    float u = (at / 4 % NEW_SIDE + 0.5f) * scale - 0.5f;
    float v = (at / 4 / NEW_SIDE + 0.5f) * scale - 0.5f;
    auto inside = [](float position) { return size_t(std::clamp<float>(position, 0, SIDE - 1)); };
    double sum = 0;
    for (float y : {std::floor(v), std::floor(v) + 1})
      for (float x : {std::floor(u), std::floor(u) + 1})
        sum += (1 - std::fabs(u - x)) * (1 - std::fabs(v - y)) * channels[4 * (inside(y) * SIDE + inside(x)) + at % 4];
    return near(out[at], sum / one);
  };
  measure(
      name, [&] { LAUNCH(resize, Size{NEW_SIDE, NEW_SIDE}, Size{32, 8}, out.on_device, image, scale); },
      [&] { return out.pull(), sampled(out.size(), is_right); });
}

static void bytes_case() { measure_resize<unsigned char>("bytes", 255); }
static void floats_case() { measure_resize<float>("floats", 1); }

int main(int argc, char** argv) { return run_cases(argc, argv, {CASE(bytes), CASE(floats)}); }
