// Debian's rocRAND gives the integers that the same engines give on the host.
// gpus: gfx803 gfx900 gfx90a gfx1030
// tier: full
// cc: -lrocrand
// prints: the same integers
#include "check.h"
#define FQUALIFIERS __forceinline__ __host__ __device__
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>
#include <vector>

const unsigned long long seed = 0x123456789abcdefull;
// The library runs so many XORWOW engines side by side, each on a subsequence of its own.
const size_t engines = 512 * 256, count = 2 * engines + 1001;

int generate(rocrand_rng_type type, std::vector<unsigned>& numbers) {
  rocrand_generator generator;
  unsigned* made;
  OK(hipMalloc(&made, count * 4));
  EXPECT(!rocrand_create_generator(&generator, type) && !rocrand_set_seed(generator, seed));
  EXPECT(!rocrand_generate(generator, made, count));
  OK(hipMemcpy(numbers.data(), made, count * 4, hipMemcpyDeviceToHost));
  return rocrand_destroy_generator(generator);
}

int main() {
  std::vector<unsigned> numbers(count);
  EXPECT(!generate(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, numbers));
  rocrand_device::philox4x32_10_engine philox(seed, 0, 0);
  for (unsigned number : numbers) EXPECT(number == philox.next());

  EXPECT(!generate(ROCRAND_RNG_PSEUDO_XORWOW, numbers));
  rocrand_device::xorwow_engine start(seed, 0, 0);
  for (size_t engine = 0; engine < engines; engine++, start.discard_subsequence(1)) {
    auto xorwow = start;
    for (size_t at = engine; at < count; at += engines) EXPECT(numbers[at] == xorwow.next());
  }
  puts("the same integers");
}
