// 2D memsets and copies touch their rectangle only, whatever the pitches on either side.
// prints: rectangles are right
#include <cstring>
#include "check.h"

const int width = 37, height = 12, host_pitch = 41;

__global__ void add_row_number(unsigned char* image, size_t pitch) { image[blockIdx.x * pitch + threadIdx.x] += blockIdx.x; }

int main() {
  unsigned char *image, patch[4][9], seen[height][host_pitch], expected[height][host_pitch];
  size_t pitch;
  OK(hipMallocPitch(reinterpret_cast<void**>(&image), &pitch, width, height));
  EXPECT(pitch >= width);
  for (int y = 0; y < 4; y++)
    for (int x = 0; x < 9; x++) patch[y][x] = 100 + 10 * y + x;

  OK(hipMemset2D(image, pitch, 1, width, height));
  OK(hipMemset2D(image + pitch, pitch, 50, 13, 3));
  OK(hipMemcpy2D(image + 2 * pitch + 10, pitch, patch, 9, 7, 4, hipMemcpyHostToDevice));
  OK(hipMemcpy2D(image + 7 * pitch + 29, pitch, image + 2 * pitch + 9, pitch, 8, 4, hipMemcpyDeviceToDevice));
  add_row_number<<<height, width>>>(image, pitch);
  memset(seen, 255, sizeof seen);
  OK(hipMemcpy2D(seen, host_pitch, image, pitch, width, height, hipMemcpyDeviceToHost));

  memset(expected, 255, sizeof expected);
  for (int y = 0; y < height; y++) memset(expected[y], 1, width);
  for (int y = 1; y < 4; y++) memset(expected[y], 50, 13);
  for (int y = 0; y < 4; y++) memcpy(&expected[2 + y][10], patch[y], 7);
  for (int y = 0; y < 4; y++) memcpy(&expected[7 + y][29], &expected[2 + y][9], 8);
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) expected[y][x] += y;
  EXPECT(memcmp(seen, expected, sizeof seen) == 0);
  puts("rectangles are right");
}
