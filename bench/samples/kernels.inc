// Kernels as textbooks, course work and numerical codes have them. Each writes its first argument and only reads the rest.
#ifdef __OPENCL_VERSION__
#define LOCAL_SIZE(d) ((int)get_local_size(d))
#define sinf sin
#define cosf cos
#define tanhf tanh
#elif !defined LOCAL_SIZE
#define LOCAL_SIZE(d) ((int)(d ? blockDim.y : blockDim.x))
#endif

KERNEL matmul(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
  int col = GLOBAL_ID(0), row = GLOBAL_ID(1);
  if (row >= n || col >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

KERNEL options(GLOBAL float* call, GLOBAL const float* in, int n) {
  int i = GLOBAL_ID(0);
  float price = 5 + 25 * in[i], strike = 1 + 99 * in[n + i], years = 0.25f + 9 * in[2 * n + i], chance[2];
  float spread = 0.3f * sqrtf(years), first = (logf(price / strike) + 0.065f * years) / spread;
  for (int side = 0; side < 2; side++) {
    float d = first - side * spread, k = 1 / (1 + 0.2316419f * fabsf(d));
    float series = k * (0.3193815f + k * (-0.3565638f + k * (1.781478f + k * (-1.821256f + k * 1.330274f))));
    float tail = 0.3989423f * expf(-0.5f * d * d) * series;
    chance[side] = d > 0 ? 1 - tail : tail;
  }
  call[i] = 1 + price * chance[0] - strike * expf(-0.02f * years) * chance[1];
}

KERNEL fir(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* taps, int count, int n) {
  int i = GLOBAL_ID(0);
  float sum = 0;
  for (int k = 0; k < count; k++)
    if (i - k >= 0 && i - k < n) sum += taps[k] * in[i - k];
  out[i] = sum;
}

KERNEL halo(GLOBAL float* out, GLOBAL const float* in, int n) {
  SHARED float tile[18][18];
  int x = LOCAL_ID(0), y = LOCAL_ID(1);
  for (int at = y * 16 + x; at < 18 * 18; at += 256) {
    int row = (int)GROUP_ID(1) * 16 + at / 18 - 1, col = (int)GROUP_ID(0) * 16 + at % 18 - 1;
    tile[at / 18][at % 18] = row >= 0 && row < n && col >= 0 && col < n ? in[row * n + col] : 0;
  }
  BARRIER();
  float sum = 0;
  for (int dy = 0; dy < 3; dy++)
    for (int dx = 0; dx < 3; dx++) sum += tile[y + dy][x + dx] * (1 + dx + dy);
  out[GLOBAL_ID(1) * n + GLOBAL_ID(0)] = sum;
}

KERNEL nearest(GLOBAL float* out, GLOBAL const float* points, GLOBAL const float* centres, int count, int width) {
  int i = GLOBAL_ID(0);
  float best = 1e30f;
  for (int c = 0; c < count; c++) {
    float distance = 0;
    for (int d = 0; d < width; d++) {
      float step = points[i * width + d] - centres[c * width + d];
      distance += step * step;
    }
    if (distance < best) best = distance;
  }
  out[i] = best;
}

KERNEL search(GLOBAL unsigned* out, GLOBAL const unsigned* sorted, GLOBAL const unsigned* keys, int n) {
  unsigned key = keys[GLOBAL_ID(0)];
  int low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  out[GLOBAL_ID(0)] = low;
}

KERNEL heat(GLOBAL double* out, GLOBAL const double* in, int n) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1);
  if (x < 1 || y < 1 || x > n - 2 || y > n - 2) return;
  for (int z = 1; z < n - 1; z++) {
    size_t i = ((size_t)z * n + y) * n + x;
    out[i] = 0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
  }
}

KERNEL rms(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* gain, int width) {
  SHARED float part[1024];
  int l = LOCAL_ID(0), row = GROUP_ID(0) * width;
  float sum = 0;
  for (int i = l; i < width; i += LOCAL_SIZE(0)) sum += in[row + i] * in[row + i];
  part[l] = sum;
  BARRIER();
  for (int s = LOCAL_SIZE(0) / 2; s > 0; s /= 2) {
    if (l < s) part[l] += part[l + s];
    BARRIER();
  }
  float scale = rsqrtf(part[0] / width + 1e-5f);
  for (int i = l; i < width; i += LOCAL_SIZE(0)) out[row + i] = in[row + i] * scale * gain[i];
}

KERNEL darts(GLOBAL unsigned* out, int throws) {
  unsigned long state = GLOBAL_ID(0) * 0x9e3779b97f4a7c15ul;
  unsigned hits = 0;
  for (int i = 0; i < throws; i++) {
    state = state * 6364136223846793005ul + 1442695040888963407ul;
    float x = (unsigned)(state >> 53) / 2048.0f, y = (unsigned)(state >> 42 & 2047) / 2048.0f;
    hits += x * x + y * y < 1;
  }
  out[GLOBAL_ID(0)] = hits;
}

KERNEL collatz(GLOBAL unsigned* out) {
  unsigned long n = GLOBAL_ID(0) + 1;
  unsigned steps = 0;
  for (; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  out[GLOBAL_ID(0)] = steps;
}

KERNEL resize(GLOBAL float* out, GLOBAL const float* in, int from, int to) {
  float x = GLOBAL_ID(0) * (from - 2.0f) / to, y = GLOBAL_ID(1) * (from - 2.0f) / to;
  int i = (int)y * from + (int)x;
  float u = x - (int)x, v = y - (int)y;
  out[GLOBAL_ID(1) * to + GLOBAL_ID(0)] =
      1 + (1 - v) * ((1 - u) * in[i] + u * in[i + 1]) + v * ((1 - u) * in[i + from] + u * in[i + from + 1]);
}

KERNEL life(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int n) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1), around = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) around += in[(y + dy + n) % n * n + (x + dx + n) % n] & 1;
  out[y * n + x] = around == 3 || (around == 4 && in[y * n + x] & 1);
}

KERNEL median(GLOBAL float* out, GLOBAL const float* in, int count) {
  float window[16];
  for (int k = 0; k < count; k++) {
    float next = in[GLOBAL_ID(0) + k];
    int at = k;
    for (; at > 0 && window[at - 1] > next; at--) window[at] = window[at - 1];
    window[at] = next;
  }
  out[GLOBAL_ID(0)] = window[count / 2];
}

KERNEL butterfly(GLOBAL float2* out, GLOBAL const float2* in, int span, int n) {
  int i = GLOBAL_ID(0), k = i & (span - 1), j = 2 * i - k;
  float angle = -3.14159265f * k / span, c = cosf(angle), s = sinf(angle);
  float2 a = in[i], b = in[i + n / 2], sum, difference;
  float re = b.x * c - b.y * s, im = b.x * s + b.y * c;
  sum.x = 4 + a.x + re, sum.y = 4 + a.y + im, difference.x = 4 + a.x - re, difference.y = 4 + a.y - im;
  out[j] = sum, out[j + span] = difference;
}

KERNEL decay(GLOBAL double* out, GLOBAL const double* in) {
  double x = in[GLOBAL_ID(0)];
  out[GLOBAL_ID(0)] = exp(-3 * x) + log(2 + x) * sqrt(x);
}

KERNEL gelu(GLOBAL float* out, GLOBAL const float* in, int n) {
  for (int i = GLOBAL_ID(0); i < n; i += GLOBAL_SIZE(0)) {
    float x = 6 * in[i] - 3;
    out[i] = 1 + 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
  }
}

KERNEL bodies(GLOBAL float* out, GLOBAL const float* in, float step) {
  int i = 7 * GLOBAL_ID(0);
  for (int axis = 0; axis < 3; axis++) {
    float speed = in[i + 3 + axis] - step * in[i + axis] / (1 + in[i + 6]);
    out[i + 3 + axis] = 1 + speed, out[i + axis] = 1 + in[i + axis] + step * speed;
  }
}

KERNEL pool(GLOBAL float* out, GLOBAL const float* in, int side, int window) {
  int i = GLOBAL_ID(0), small = side / window, x = i % small, y = i / small;
  float most = -1e30f;
  for (int dy = 0; dy < window; dy++)
    for (int dx = 0; dx < window; dx++) most = fmaxf(most, in[(y * window + dy) * side + x * window + dx]);
  out[i] = most;
}

KERNEL interleaved(GLOBAL unsigned* out, GLOBAL const unsigned* in) {
  SHARED unsigned part[512];
  int l = LOCAL_ID(0), first = GROUP_ID(0) * 512;
  part[2 * l] = in[first + 2 * l], part[2 * l + 1] = in[first + 2 * l + 1];
  for (int count = 256, step = 1; count > 0; count /= 2, step *= 2) {
    BARRIER();
    if (l < count) part[step * (2 * l + 2) - 1] += part[step * (2 * l + 1) - 1];
  }
  BARRIER();
  out[first + 2 * l] = part[2 * l], out[first + 2 * l + 1] = part[2 * l + 1];
}

KERNEL embed(GLOBAL float* out, GLOBAL const float* table, GLOBAL const unsigned* words, unsigned long rows, unsigned long width) {
  size_t i = GLOBAL_ID(0);
  out[i] = table[words[i / width] % rows * width + i % width];
}

KERNEL digest(GLOBAL unsigned* out, GLOBAL const unsigned char* text, int length) {
  unsigned hash = 2166136261u;
  for (int k = 0; k < length; k++) hash = (hash ^ text[GLOBAL_ID(0) * length + k]) * 16777619u;
  out[GLOBAL_ID(0)] = hash;
}

KERNEL forces(GLOBAL float* out, GLOBAL const float4* bodies, int n) {
  SHARED float4 tile[128];
  float4 own = bodies[GLOBAL_ID(0)];
  float energy = 0;
  for (int first = 0; first < n; first += 128) {
    tile[LOCAL_ID(0)] = bodies[first + LOCAL_ID(0)];
    BARRIER();
    for (int j = 0; j < 128; j++) {
      float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z, square = dx * dx + dy * dy + dz * dz;
      if (square > 0.001f && square < 0.5f) energy += tile[j].w / (square * square * square);
    }
    BARRIER();
  }
  out[GLOBAL_ID(0)] = energy;
}
