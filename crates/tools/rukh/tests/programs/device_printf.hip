// printf on the device: divergent lanes, widths and precisions, many arguments and a long string.
// also: gfx1151-wave64
// prints: group 0 lane 3 is odd
// prints: group 1 lane 70 is even
// prints: [   -7] [00ff] [3.14] [1.500000e+10] [z] [100%] [123456789abcdef0] [ab   ]
// prints: 1 2 3 4 5 6 7 8 9 10 11 12
// prints: <a string that is a good deal longer than the fifty-six bytes which one packet of arguments can hold>
// prints: the kernels are done
#include "check.h"

__global__ void lanes() {
  if (blockIdx.x == 0 && threadIdx.x == 3) printf("group %u lane %u is %s\n", unsigned(blockIdx.x), unsigned(threadIdx.x), "odd");
  if (threadIdx.x >= 69 && threadIdx.x <= 71)
    printf("group %u lane %u is %s\n", unsigned(blockIdx.x), unsigned(threadIdx.x), threadIdx.x % 2 ? "odd" : "even");
}

__global__ void formats(int negative, float pi, const char* text) {
  printf("[%5d] [%04x] [%.2f] [%e] [%c] [100%%] [%llx] [%-5s]\n", negative, 255, pi, 1.5e10, 'z', 0x123456789abcdef0ull, "ab");
  printf("%d %d %d %d %d %d %d %d %d %d %d %d\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
  printf("<%s>\n", text);
}

int main() {
  const char sentence[] = "a string that is a good deal longer than the fifty-six bytes which one packet of arguments can hold";
  char* text;
  OK(hipMalloc(&text, sizeof sentence));
  OK(hipMemcpy(text, sentence, sizeof sentence, hipMemcpyHostToDevice));
  lanes<<<2, 128>>>();
  formats<<<1, 1>>>(-7, 3.14159f, text);
  OK(hipDeviceSynchronize());
  puts("the kernels are done");
}
