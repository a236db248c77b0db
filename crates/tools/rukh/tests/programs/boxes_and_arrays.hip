// A box goes from the host through pitched memory and an array, and back, and touches nothing around it.
// gpus: gfx803
// prints: the box came back
#include <sys/mman.h>
#include "check.h"

int main() {
  static short from[5][6][7], back[5][6][7];
  for (int at = 0; at < 210; at++) from[at / 42][at / 7 % 6][at % 7] = at + 1;
  hipPitchedPtr device, host = make_hipPitchedPtr(from, 14, 7, 6);
  hipArray_t array;
  hipChannelFormatDesc channels = hipCreateChannelDesc<short>();
  OK(hipMalloc3D(&device, make_hipExtent(20, 9, 8)));
  OK(hipMemset3D(device, 255, make_hipExtent(20, 9, 8)));
  OK(hipMalloc3DArray(&array, &channels, make_hipExtent(6, 5, 4), 0));
  EXPECT(array->width == 6 && array->depth == 4);

  // A position counts bytes in memory, and elements in an array.
  hipMemcpy3DParms in = {nullptr, {2, 2, 1}, host, nullptr, {4, 3, 2}, device, {8, 3, 2}, hipMemcpyHostToDevice};
  hipMemcpy3DParms across = {nullptr, {4, 3, 2}, device, array, {1, 0, 1}, {}, {5, 4, 3}, hipMemcpyDeviceToDevice};
  HIP_MEMCPY3D out = {};
  out.srcMemoryType = hipMemoryTypeArray, out.srcArray = array, out.srcXInBytes = 2, out.srcZ = 1;
  out.dstMemoryType = hipMemoryTypeHost, out.dstHost = back, out.dstPitch = 14, out.dstHeight = 6;
  out.WidthInBytes = 10, out.Height = 4, out.Depth = 3;
  OK(hipMemcpy3D(&in));
  OK(hipMemcpy3DAsync(&across, nullptr));
  OK(hipDrvMemcpy3D(&out));
  for (int at = 0; at < 210; at++) {
    int z = at / 42, y = at / 7 % 6, x = at % 7;
    EXPECT(back[z][y][x] == (x < 4 && y < 3 && z < 2 ? from[z + 1][y + 2][x + 1] : x < 5 && y < 4 && z < 3 ? -1 : 0));
  }

  across.dstPos.x = 2, in.dstPos.z = 7;
  EXPECT(hipMemcpy3D(&across) == hipErrorInvalidValue && hipMemcpy3D(&in) == hipErrorInvalidValue);
  void* gone = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(gone, 4096);
  EXPECT(hipMemcpy(device.ptr, gone, 16, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  OK(hipFreeArray(array));
  EXPECT(hipDrvMemcpy3D(&out) != hipSuccess && hipFreeArray(array) != hipSuccess);
  puts("the box came back");
}
