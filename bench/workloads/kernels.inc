// The inner steps of applications: images, graphs, text, simulation and machine learning.
// Each writes its first argument and only reads the rest.
#ifdef __OPENCL_VERSION__
#define LOCAL_SIZE(d) ((int)get_local_size(d))
#define floorf floor
#define powf pow
#elif !defined LOCAL_SIZE
#define LOCAL_SIZE(d) ((int)(d ? blockDim.y : blockDim.x))
#endif
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

KERNEL convolve(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* weights, int channels, int side, int count) {
  int i = GLOBAL_ID(0);
  if (i >= count) return;
  int x = i % side, y = i / side % side, filter = i / (side * side);
  float sum = 0;
  for (int c = 0; c < channels; c++)
    for (int dy = 0; dy < 3; dy++)
      for (int dx = 0; dx < 3; dx++) {
        int row = y + dy - 1, col = x + dx - 1;
        if (row >= 0 && row < side && col >= 0 && col < side)
          sum += in[(c * side + row) * side + col] * weights[((filter * channels + c) * 3 + dy) * 3 + dx];
      }
  out[i] = sum;
}

KERNEL edges(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int width, int height) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1);
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  GLOBAL const unsigned char *above = in + (y - 1) * width + x, *here = above + width, *below = here + width;
  int across = above[1] + 2 * here[1] + below[1] - above[-1] - 2 * here[-1] - below[-1];
  int down = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
  out[y * width + x] = LESSER(255, GREATER(across, -across) + GREATER(down, -down));
}

KERNEL frontier(GLOBAL unsigned* next, GLOBAL const unsigned* level, GLOBAL const unsigned* starts, GLOBAL const unsigned* targets) {
  int node = GLOBAL_ID(0);
  unsigned own = level[node];
  if (own == 0)
    for (unsigned e = starts[node]; e < starts[node + 1]; e++)
      if (level[targets[e]] == 1) {
        own = 2;
        break;
      }
  next[node] = own;
}

KERNEL relax(GLOBAL unsigned* out, GLOBAL const unsigned* distance, int via, int n) {
  int to = GLOBAL_ID(0), from = GLOBAL_ID(1);
  unsigned around = distance[from * n + via] + distance[via * n + to];
  if (around < distance[from * n + to]) out[from * n + to] = around;
}

KERNEL adam(GLOBAL float* out, GLOBAL const float* state, float rate, int n) {
  for (int i = GLOBAL_ID(0); i < n; i += GLOBAL_SIZE(0)) {
    float slope = state[i], mean = 0.9f * state[n + i] + 0.1f * slope, square = 0.999f * state[2 * n + i] + 0.001f * slope * slope;
    out[i] = 2 + state[3 * n + i] - rate * mean / (sqrtf(square) + 1e-2f), out[n + i] = mean, out[2 * n + i] = square;
  }
}

KERNEL quantized(GLOBAL unsigned* out, GLOBAL const signed char* a, GLOBAL const signed char* b, int n) {
  int col = GLOBAL_ID(0), row = GLOBAL_ID(1), sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  out[row * n + col] = sum;
}

KERNEL nibbles(GLOBAL float* out, GLOBAL const unsigned* packed, GLOBAL const float* x, int width, int rows) {
  int row = GLOBAL_ID(0);
  float sum = 0;
  for (int k = 0; k < width / 8; k++) {
    unsigned word = packed[k * rows + row];
    for (int j = 0; j < 8; j++) sum += (word >> 4 * j & 15) * x[8 * k + j];
  }
  out[row] = sum;
}

KERNEL rays(GLOBAL float* out, GLOBAL const float4* spheres, int count, int side) {
  float dx = GLOBAL_ID(0) / (float)side, dy = GLOBAL_ID(1) / (float)side, scale = rsqrtf(dx * dx + dy * dy + 1), nearest = 100;
  for (int s = 0; s < count; s++) {
    float4 ball = spheres[s];
    float x = 8 * ball.x, y = 8 * ball.y, z = 6 + 2 * ball.z, along = (x * dx + y * dy + z) * scale;
    float inside = 0.3f * ball.w - (x * x + y * y + z * z - along * along);
    if (inside > 0.01f) nearest = fminf(nearest, along - sqrtf(inside));
  }
  out[GLOBAL_ID(1) * side + GLOBAL_ID(0)] = nearest;
}

KERNEL find(GLOBAL unsigned char* out, GLOBAL const unsigned char* text, GLOBAL const unsigned char* word, int length) {
  int i = GLOBAL_ID(0), k = 0;
  while (k < length && text[i + k] == word[k]) k++;
  out[i] = k;
}

KERNEL edits(GLOBAL unsigned* out, GLOBAL const unsigned char* words, GLOBAL const unsigned char* query, int length) {
  int row[65], i = GLOBAL_ID(0);
  for (int j = 0; j <= length; j++) row[j] = j;
  for (int k = 0; k < length; k++) {
    int corner = row[0], letter = words[i * length + k];
    row[0] = k + 1;
    for (int j = 1; j <= length; j++) {
      int changed = corner + (letter != query[j - 1]), skipped = LESSER(row[j], row[j - 1]) + 1;
      corner = row[j], row[j] = LESSER(changed, skipped);
    }
  }
  out[i] = row[length];
}

KERNEL primes(GLOBAL unsigned char* out) {
  unsigned n = 2 * GLOBAL_ID(0) + 3, d = 3;
  while (d * d <= n && n % d != 0) d += 2;
  out[GLOBAL_ID(0)] = d * d > n;
}

KERNEL permute(GLOBAL float* out, GLOBAL const float* in, int channels, int side) {
  int i = GLOBAL_ID(0), c = i % channels, x = i / channels % side, y = i / channels / side % side, n = i / channels / side / side;
  out[i] = in[((n * channels + c) * side + y) * side + x];
}

KERNEL probe(GLOBAL unsigned* out, GLOBAL const unsigned* table, GLOBAL const unsigned* keys, unsigned size) {
  unsigned key = keys[GLOBAL_ID(0)], slot = key * 2654435761u % size;
  while (table[slot] != key && table[slot] % 2) slot = (slot + 1) % size;
  out[GLOBAL_ID(0)] = slot;
}

KERNEL argmax(GLOBAL unsigned* out, GLOBAL const float* in, int width) {
  SHARED float most[256];
  SHARED int where[256];
  int l = LOCAL_ID(0), at = 0;
  float best = -1;
  for (int i = l; i < width; i += 256)
    if (in[GROUP_ID(0) * width + i] > best) best = in[GROUP_ID(0) * width + i], at = i;
  most[l] = best, where[l] = at;
  for (int s = 128; s > 0; s >>= 1) {
    BARRIER();
    if (l < s && most[l + s] > most[l]) most[l] = most[l + s], where[l] = where[l + s];
  }
  if (l == 0) out[GROUP_ID(0)] = where[0];
}

KERNEL philox(GLOBAL unsigned* out, unsigned seed) {
  unsigned a = GLOBAL_ID(0), b = 0, c = 0, d = 0, first = seed, second = ~seed;
  for (int round = 0; round < 10; round++) {
    unsigned long p = 0xD2511F53ul * a, q = 0xCD9E8D57ul * c;
    a = (unsigned)(q >> 32) ^ b ^ first, b = (unsigned)q, c = (unsigned)(p >> 32) ^ d ^ second, d = (unsigned)p;
    first += 0x9E3779B9u, second += 0xBB67AE85u;
  }
  out[GLOBAL_ID(0)] = a ^ b ^ c ^ d;
}

KERNEL tridiagonal(GLOBAL float* out, GLOBAL const float* in, int length, int n) {
  float upper[48], right[48], last_upper = 0, last_right = 0;
  int i = GLOBAL_ID(0);
  for (int k = 0; k < length; k++) {
    float pivot = 1 / (3 + last_upper);
    upper[k] = last_upper = -pivot, right[k] = last_right = (in[k * n + i] + last_right) * pivot;
  }
  float x = 0;
  for (int k = length - 1; k >= 0; k--) out[k * n + i] = x = right[k] - upper[k] * x;
}

KERNEL colours(GLOBAL unsigned char* rgb, GLOBAL const unsigned char* planes, int width, int height) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1), pair = width * height + y / 2 * width + (x & ~1);
  int light = 298 * (planes[y * width + x] - 16) + 128, u = planes[pair] - 128, v = planes[pair + 1] - 128;
  int channel[3] = {(light + 409 * v) >> 8, (light - 100 * u - 208 * v) >> 8, (light + 516 * u) >> 8};
  for (int c = 0; c < 3; c++) rgb[3 * (y * width + x) + c] = LESSER(255, GREATER(0, channel[c]));
}

KERNEL curve(GLOBAL float* out, GLOBAL const float* in) {
  float x = in[GLOBAL_ID(0)];
  out[GLOBAL_ID(0)] = x <= 0.0031308f ? 12.92f * x : 1.055f * powf(x, 1 / 2.4f) - 0.055f;
}

KERNEL paths(GLOBAL unsigned* out, GLOBAL const unsigned* cost, int steps, int n) {
  SHARED unsigned before[256], after[256];
  int l = LOCAL_ID(0), i = GLOBAL_ID(0);
  before[l] = cost[i];
  for (int step = 1; step < steps; step++) {
    BARRIER();
    unsigned left = before[GREATER(l - 1, 0)], right = before[LESSER(l + 1, 255)], least = LESSER(left, right);
    after[l] = LESSER(least, before[l]) + cost[step * n + i];
    BARRIER();
    before[l] = after[l];
  }
  out[i] = before[l];
}

KERNEL neighbours(GLOBAL float* out, GLOBAL const float4* atoms, GLOBAL const unsigned* lists, int count, int n) {
  int i = GLOBAL_ID(0);
  float4 own = atoms[i];
  float energy = 0;
  for (int k = 0; k < count; k++) {
    float4 other = atoms[lists[k * n + i]];
    float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z, inverse = 1 / (1 + dx * dx + dy * dy + dz * dz);
    float sixth = inverse * inverse * inverse;
    energy += sixth * (2 - sixth);
  }
  out[i] = energy;
}

KERNEL shorts(GLOBAL unsigned short* out, GLOBAL const short* left, GLOBAL const short* right, int gain, int n) {
  int i = GLOBAL_ID(0);
  if (i < n) out[i] = LESSER(32767, GREATER(-32768, (left[i] * gain + right[i] * (256 - gain)) / 256));
}

KERNEL ranks(GLOBAL unsigned* out, GLOBAL const unsigned* keys) {
  SHARED unsigned tile[128];
  int l = LOCAL_ID(0), rank = 0;
  unsigned own = tile[l] = keys[GLOBAL_ID(0)];
  BARRIER();
  for (int j = 0; j < 128; j++) rank += tile[j] < own || (tile[j] == own && j < l);
  out[GROUP_ID(0) * 128 + rank] = own;
}
