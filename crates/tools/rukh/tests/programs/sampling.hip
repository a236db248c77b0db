// Holds sampling against a model of its own, from the formulas of CUDA's and OpenCL's manuals: each format, filter and
// address mode, in one to three dimensions and in layers.
// gpus: gfx1030 gfx803 gfx900 gfx1010 gfx1100 gfx1200
// prints: all samples agree
#include "check.h"
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

const int SAMPLES = 96;
enum Shape { LINE, PLANE, VOLUME, LAYERS };
struct Format {
  hipChannelFormatKind kind;
  int bits;
  bool is_normalized;
  bool gives_floats() const { return is_normalized || kind == hipChannelFormatKindFloat; }
};

__global__ void sample(hipTextureObject_t texture, Shape shape, const float3 *places, float4 *samples) {
  float3 at = places[threadIdx.x];
  samples[threadIdx.x] = shape == LINE     ? tex1D<float4>(texture, at.x)
                         : shape == PLANE  ? tex2D<float4>(texture, at.x, at.y)
                         : shape == VOLUME ? tex3D<float4>(texture, at.x, at.y, at.z)
                                           : tex2DLayered<float4>(texture, at.x, at.y, at.z);
}

struct Model {
  Shape shape;
  Format format;
  int channels;
  int size[3] = {5, shape == LINE ? 1 : 4, shape >= VOLUME ? 3 : 1};
  std::vector<char> bytes;
  std::vector<double> values;
  hipTextureAddressMode mode;

  void fill() {
    for (int count = channels * size[0] * size[1] * size[2]; count > 0; count--) {
      int unused = 64 - format.bits;
      unsigned long bits = (unsigned long)mrand48() << unused >> unused;
      double value = format.kind == hipChannelFormatKindSigned ? double(long(bits << unused) >> unused) : bits;
      if (format.is_normalized)
        value = std::max(-1.0, value / ((1 << (format.bits - (format.kind == hipChannelFormatKindSigned))) - 1));
      if (format.kind == hipChannelFormatKindFloat) {
        // A half between 1 and 2, of either sign.
        value = (bits & 0x8000 ? -1 : 1) * (1 + (bits & 1023) / 1024.0);
        float single = value;
        bits = bits & 0x83ff | 0x3c00;
        if (format.bits == 32) memcpy(&bits, &single, 4);
      }
      bytes.insert(bytes.end(), (char *)&bits, (char *)&bits + format.bits / 8);
      values.push_back(value);
    }
  }

  // Negative for the border.
  int inside(int at, int length) const {
    while (at < 0 || at >= length) {
      if (mode == hipAddressModeBorder) return -1;
      if (mode == hipAddressModeClamp) return at < 0 ? 0 : length - 1;
      if (mode == hipAddressModeWrap) at += at < 0 ? length : -length;
      if (mode == hipAddressModeMirror) at = at < 0 ? -1 - at : 2 * length - 1 - at;
    }
    return at;
  }

  // `at` counts texels.
  double sample(const float *at, bool is_linear, int channel, int axis = 2, int index = 0) const {
    if (axis < 0) return values[index * channels + channel];
    auto texel = [&](int position) {
      return position < 0 ? 0 : sample(at, is_linear, channel, axis - 1, index * size[axis] + position);
    };
    if (size[axis] == 1) return texel(0);
    if (axis == 2 && shape == LAYERS) return texel(std::clamp(int(at[2]), 0, size[2] - 1));
    if (!is_linear) return texel(inside(std::floor(at[axis]), size[axis]));
    int first = std::floor(at[axis] - 0.5);
    double weight = at[axis] - 0.5 - first;
    return (1 - weight) * texel(inside(first, size[axis])) + weight * texel(inside(first + 1, size[axis]));
  }
};

float3 *places;
float4 *samples;

int check_samples(Model &model, hipArray_t array, bool is_linear, bool is_normalized) {
  hipResourceDesc resource = {};
  resource.resType = hipResourceTypeArray;
  resource.res.array.array = array;
  hipTextureDesc how = {};
  std::fill_n(how.addressMode, 3, model.mode);
  how.filterMode = is_linear ? hipFilterModeLinear : hipFilterModePoint;
  how.readMode = model.format.is_normalized ? hipReadModeNormalizedFloat : hipReadModeElementType;
  how.normalizedCoords = is_normalized;
  hipTextureObject_t texture;
  OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));

  // They are off the texels' edges, and exact with the eight bits of fraction that hardware has.
  float in_texels[SAMPLES][3];
  for (int lane = 0; lane < SAMPLES; lane++) {
    float given[3];
    for (int axis = 0; axis < 3; axis++) {
      bool is_layer = axis == 2 && model.shape == LAYERS;
      in_texels[lane][axis] = is_layer ? lrand48() % 4 : (2 * (lrand48() % 1280) + 1) / 128.0 - 7;
      given[axis] = in_texels[lane][axis] / (is_normalized && !is_layer ? model.size[axis] : 1);
    }
    places[lane] = make_float3(given[0], given[1], given[2]);
  }
  sample<<<1, SAMPLES>>>(texture, model.shape, places, samples);
  OK(hipDeviceSynchronize());
  for (int lane = 0; lane < SAMPLES; lane++)
    for (int channel = 0; channel < model.channels; channel++) {
      void *word = (float *)&samples[lane] + channel;
      double found = model.format.gives_floats()                       ? double(*(float *)word)
                     : model.format.kind == hipChannelFormatKindSigned ? double(*(int *)word)
                                                                       : double(*(unsigned *)word);
      double wanted = model.sample(in_texels[lane], is_linear, channel);
      if (std::abs(found - wanted) < 1e-5) continue;
      printf("shape %d, kind %d, %d bits, %d channels, mode %d, linear %d, normalised %d: %g, not %g\n", model.shape,
             model.format.kind, model.format.bits, model.channels, model.mode, is_linear, is_normalized, found, wanted);
      return 1;
    }
  return hipDestroyTextureObject(texture);
}

int check_array(Model model) {
  model.fill();
  auto bits = [&](int channel) { return channel < model.channels ? model.format.bits : 0; };
  hipChannelFormatDesc format = hipCreateChannelDesc(bits(0), bits(1), bits(2), bits(3), model.format.kind);
  auto [width, height, depth] = model.size;
  hipArray_t array;
  hipExtent extent = make_hipExtent(width, height > 1 ? height : 0, depth > 1 ? depth : 0);
  OK(hipMalloc3DArray(&array, &format, extent, model.shape == LAYERS ? hipArrayLayered : 0));
  hipMemcpy3DParms copy = {};
  copy.srcPtr = make_hipPitchedPtr(model.bytes.data(), model.bytes.size() / height / depth, width, height);
  copy.dstArray = array;
  copy.extent = make_hipExtent(width, height, depth);
  copy.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&copy));
  for (auto mode : {hipAddressModeWrap, hipAddressModeMirror, hipAddressModeClamp, hipAddressModeBorder})
    for (bool is_linear : {false, true})
      for (bool is_normalized : {false, true}) {
        bool repeats = mode == hipAddressModeWrap || mode == hipAddressModeMirror;
        if (repeats && !is_normalized || is_linear && !model.format.gives_floats()) continue;
        model.mode = mode;
        if (check_samples(model, array, is_linear, is_normalized)) return 1;
      }
  return hipFreeArray(array);
}

int main() {
  OK(hipHostMalloc(&places, SAMPLES * sizeof *places));
  OK(hipHostMalloc(&samples, SAMPLES * sizeof *samples));
  std::vector<Format> formats = {{hipChannelFormatKindFloat, 16}, {hipChannelFormatKindFloat, 32}};
  for (auto kind : {hipChannelFormatKindSigned, hipChannelFormatKindUnsigned}) {
    for (int bits : {8, 16, 32}) formats.push_back({kind, bits, false});
    for (int bits : {8, 16}) formats.push_back({kind, bits, true});
  }
  for (Shape shape : {LINE, PLANE, VOLUME, LAYERS})
    for (Format format : formats)
      for (int channels : {1, 2, 4})
        if (check_array({shape, format, channels})) return 1;
  puts("all samples agree");
}
