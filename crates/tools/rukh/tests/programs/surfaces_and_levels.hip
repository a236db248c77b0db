// Stores, atomics and queries on images; the levels of a mipmap; a cube's faces; and textures on plain memory.
// gpus: gfx1030 gfx803 gfx900 gfx1100 gfx1200
// prints: images are right
#include "check.h"
#include <algorithm>
#include <vector>

const int SIDE = 8;
typedef int Descriptor __attribute__((ext_vector_type(8)));
typedef float Four __attribute__((ext_vector_type(4)));
#define ATOMIC(name, operation) \
  __device__ int name(int, int, int, Descriptor, int, int) __asm("llvm.amdgcn.image.atomic." operation ".2d.i32.i32");
ATOMIC(image_add, "add")
ATOMIC(image_subtract, "sub")
ATOMIC(image_signed_minimum, "smin")
ATOMIC(image_unsigned_maximum, "umax")
ATOMIC(image_or, "or")
ATOMIC(image_xor, "xor")
ATOMIC(image_increment, "inc")
__device__ int image_compare_swap(int, int, int, int, Descriptor, int, int)
    __asm("llvm.amdgcn.image.atomic.cmpswap.2d.i32.i32");
__device__ Four image_size(int, int, Descriptor, int, int) __asm("llvm.amdgcn.image.getresinfo.2d.v4f32.i32");

texture<float, 1, hipReadModeElementType> bound;

// Rows beyond the first are given their numbers, and what falls outside the image is dropped.
__global__ void store(hipSurfaceObject_t surface) {
  int number = threadIdx.y * SIDE + threadIdx.x;
  // HIP 5's header would convert an integer to a float.
  surf2Dwrite(__int_as_float(threadIdx.y == 0 ? 0 : number), surface, threadIdx.x * sizeof(int), threadIdx.y);
}

__global__ void combine(hipSurfaceObject_t surface, int *results) {
  Descriptor image = *(__attribute__((address_space(4))) Descriptor *)(unsigned long)surface;
  int lane = threadIdx.x;
  results[image_add(1, 0, 0, image, 0, 0) + 2] = 1;
  image_subtract(lane, 1, 0, image, 0, 0);
  image_signed_minimum(10 - lane, 2, 0, image, 0, 0);
  image_unsigned_maximum(10 - lane, 3, 0, image, 0, 0);
  image_or(lane, 4, 0, image, 0, 0);
  image_xor(lane < 3 ? 3 << lane : 0, 5, 0, image, 0, 0);
  image_increment(9, 6, 0, image, 0, 0);
  image_compare_swap(77, lane == 5 ? 0 : -1, 7, 0, image, 0, 0);
  Four size = image_size(15, 0, image, 0, 0);
  if (lane < 2) results[lane] = __float_as_int(size[lane]);
}

__global__ void read_levels(hipTextureObject_t texture, float *results) {
  results[threadIdx.x] = tex2DLod<float>(texture, 0.5f, 0.5f, threadIdx.x / 4.0f);
}

__global__ void read_faces(hipTextureObject_t cube, float *results) {
  float towards[3] = {0.25f, -0.25f, 0.125f};
  towards[threadIdx.x / 2] = threadIdx.x % 2 ? -1 : 1;
  results[threadIdx.x] = texCubemap<float>(cube, towards[0], towards[1], towards[2]);
}

__global__ void read_memory(hipTextureObject_t line, hipTextureObject_t rows, float *results) {
  int lane = threadIdx.x;
  results[lane] = tex1Dfetch<float>(line, lane) + tex1Dfetch(bound, lane) + tex2D<float>(rows, lane % 4, lane / 4);
}

// Each layer gets the next number.
int fill(hipArray_t array, int side, int layers, float first) {
  std::vector<float> texels;
  for (int layer = 0; layer < layers; layer++) texels.insert(texels.end(), side * side, first + layer);
  hipMemcpy3DParms copy = {};
  copy.srcPtr = make_hipPitchedPtr(texels.data(), side * sizeof(float), side, side);
  copy.dstArray = array;
  copy.extent = make_hipExtent(side, side, layers);
  copy.kind = hipMemcpyHostToDevice;
  return hipMemcpy3D(&copy);
}

int main() {
  float *results;
  OK(hipHostMalloc(&results, 1024));
  hipChannelFormatDesc integers = hipCreateChannelDesc<int>();
  hipChannelFormatDesc floats = hipCreateChannelDesc<float>();

  hipResourceDesc resource = {};
  OK(hipMallocArray(&resource.res.array.array, &integers, SIDE, SIDE - 1, hipArraySurfaceLoadStore));
  hipSurfaceObject_t surface;
  OK(hipCreateSurfaceObject(&surface, &resource));
  store<<<1, dim3(SIDE + 3, SIDE + 1)>>>(surface);
  int *words = (int *)results;
  combine<<<1, 64>>>(surface, words);
  int texels[SIDE - 1][SIDE];
  OK(hipMemcpy2DFromArray(texels, sizeof *texels, resource.res.array.array, 0, 0, sizeof *texels, SIDE - 1,
                          hipMemcpyDeviceToHost));
  int combined[] = {64, -63 * 64 / 2, -53, -1, 63, 3 ^ 6 ^ 12, 64 % 10, 77};
  for (int at = 0; at < SIDE * (SIDE - 1); at++) EXPECT(texels[at / SIDE][at % SIDE] == (at < SIDE ? combined[at] : at));
  EXPECT(words[0] == SIDE && words[1] == SIDE - 1 && std::count(words + 2, words + 66, 1) == 64);

  hipTextureObject_t texture;
  hipTextureDesc how = {};
  how.normalizedCoords = true;
  how.mipmapFilterMode = hipFilterModeLinear;
  how.maxMipmapLevelClamp = 3;
  resource.resType = hipResourceTypeMipmappedArray;
  OK(hipMallocMipmappedArray(&resource.res.mipmap.mipmap, &floats, make_hipExtent(SIDE, SIDE, 0), 4, 0));
  for (int level = 0; level < 4; level++) {
    hipArray_t array;
    OK(hipGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    EXPECT(fill(array, SIDE >> level, 1, 8 * level) == 0);
  }
  OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  read_levels<<<1, 16>>>(texture, results);
  OK(hipDeviceSynchronize());
  for (int lane = 0; lane < 16; lane++) EXPECT(results[lane] == std::min(2 * lane, 24));

  resource = {};
  OK(hipMalloc3DArray(&resource.res.array.array, &floats, make_hipExtent(SIDE, SIDE, 6), hipArrayCubemap));
  EXPECT(fill(resource.res.array.array, SIDE, 6, 100) == 0);
  OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  read_faces<<<1, 6>>>(texture, results);
  OK(hipDeviceSynchronize());
  for (int face = 0; face < 6; face++) EXPECT(results[face] == 100 + face);

  const int PITCH = 64;
  float *memory;
  OK(hipMallocManaged(&memory, 4 * PITCH * sizeof(float)));
  for (int at = 0; at < 4 * PITCH; at++) memory[at] = at;
  how = {};
  how.addressMode[0] = how.addressMode[1] = hipAddressModeClamp;
  resource.resType = hipResourceTypeLinear;
  resource.res.linear = {memory, floats, 12 * sizeof(float)};
  OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  hipTextureObject_t rows;
  resource.resType = hipResourceTypePitch2D;
  resource.res.pitch2D = {memory, floats, 4, 4, PITCH * sizeof(float)};
  OK(hipCreateTextureObject(&rows, &resource, &how, nullptr));
  OK(hipBindTexture(nullptr, bound, memory + PITCH, PITCH * sizeof(float)));
  read_memory<<<1, 16>>>(texture, rows, results);
  OK(hipDeviceSynchronize());
  for (int lane = 0; lane < 16; lane++)
    EXPECT(results[lane] == (lane < 12 ? lane : 0) + PITCH + lane + lane / 4 * PITCH + lane % 4);
  puts("images are right");
}
