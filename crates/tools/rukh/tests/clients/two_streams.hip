// Says when the second of two kernels has ended, and ends in good order at the end of its input, without the first.
#include "../programs/check.h"

template <int N> __global__ void put(int* value) { *value = N; }

int main() {
  int* values;
  hipStream_t streams[2];
  OK(hipHostMalloc(&values, 8));
  for (hipStream_t& stream : streams) OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  put<1><<<1, 1, 0, streams[0]>>>(values);
  if (getchar() == EOF) return 0;
  put<2><<<1, 1, 0, streams[1]>>>(values + 1);
  OK(hipStreamSynchronize(streams[1]));
  printf("%d\n", values[1]);
}
