// Float division and square root match the host bit for bit, with denormals, zeros, infinities and NaNs.
// The flag keeps denormals on gfx803 too, where the compiler would flush them.
// cc: -fno-gpu-flush-denormals-to-zero
// also: gfx942 gfx701
// prints: floats are exact
#include <cmath>
#include "check.h"
#include <cstring>
#include <random>
#include <vector>

struct Row { float a, b, quotient, root; };

__global__ void compute(Row* rows) {
  Row& row = rows[blockIdx.x * blockDim.x + threadIdx.x];
  row.quotient = row.a / row.b;
  row.root = sqrtf(row.a);
}

float from_bits(unsigned bits) { float x; memcpy(&x, &bits, sizeof x); return x; }
bool same(float x, float y) { return std::isnan(x) ? std::isnan(y) : memcmp(&x, &y, sizeof x) == 0; }

int main() {
  std::vector<float> edges;
  for (unsigned bits : {0u, 1u, 3u, 0x7fffffu, 0x800000u, 0x800001u, 0x0c000000u, 0x3f7fffffu, 0x3f800000u, 0x3f800001u,
                        0x40000000u, 0x40400000u, 0x7e800000u, 0x7f7fffffu, 0x7f800000u, 0x7fc00000u})
    edges.insert(edges.end(), {from_bits(bits), from_bits(bits | 0x80000000)});
  std::vector<Row> rows;
  for (float a : edges)
    for (float b : edges) rows.push_back({a, b});
  std::mt19937 random(1);
  while (rows.size() < 65536) rows.push_back({from_bits(random()), from_bits(random())});

  Row* rows_d;
  const size_t bytes = rows.size() * sizeof(Row);
  std::vector<Row> seen(rows.size());
  OK(hipMalloc(&rows_d, bytes));
  OK(hipMemcpy(rows_d, rows.data(), bytes, hipMemcpyHostToDevice));
  compute<<<rows.size() / 256, 256>>>(rows_d);
  OK(hipMemcpy(seen.data(), rows_d, bytes, hipMemcpyDeviceToHost));
  for (size_t i = 0; i < rows.size(); i++) {
    float a = rows[i].a, b = rows[i].b;
    if (!same(seen[i].quotient, a / b)) return printf("%a / %a gave %a\n", a, b, seen[i].quotient), 1;
    if (!same(seen[i].root, std::sqrt(a))) return printf("the root of %a gave %a\n", a, seen[i].root), 1;
  }
  puts("floats are exact");
}
