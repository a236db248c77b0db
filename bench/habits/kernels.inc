// What real programs do that the yardstick's kernels do not.
#ifdef __OPENCL_VERSION__
#define LOAD_HALF(p, i) vload_half(i, (GLOBAL const half*)p)
#define STORE_HALF(p, i, v) vstore_half(v, i, (GLOBAL half*)p)
#else
#define LOAD_HALF(p, i) (float)((const _Float16*)p)[i]
#define STORE_HALF(p, i, v) ((_Float16*)p)[i] = v
#endif

KERNEL gray(GLOBAL unsigned char* out, GLOBAL const unsigned char* rgb) {
  int i = GLOBAL_ID(0);
  out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL halves(GLOBAL unsigned short* out, GLOBAL const unsigned short* x, GLOBAL const unsigned short* y, float a) {
  int i = GLOBAL_ID(0);
  STORE_HALF(out, i, fmaxf(a * LOAD_HALF(x, i) - LOAD_HALF(y, i), 0.0f));
}

KERNEL crop(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* bias, int channels, int side, int border) {
  int i = GLOBAL_ID(0), x = i % side, y = i / side % side, plane = i / side / side, wide = side + 2 * border;
  out[i] = in[(plane * wide + y + border) * wide + x + border] + bias[plane % channels];
}

KERNEL stride(GLOBAL double* out, GLOBAL const double* x, GLOBAL const double* y, long n) {
  for (long i = GLOBAL_ID(0); i < n; i += GLOBAL_SIZE(0)) out[i] = x[i] + 3 * y[i];
}

KERNEL tiles(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
  SHARED float ta[16][64];
  SHARED float tb[16][64];
  int x = LOCAL_ID(0), y = LOCAL_ID(1), row = GROUP_ID(1) * 64, col = GROUP_ID(0) * 64;
  float sum[4][4] = {{0}};
  for (int t = 0; t < n; t += 16) {
    for (int i = 0; i < 4; i++) {
      ta[x][y + 16 * i] = a[(row + y + 16 * i) * n + t + x];
      tb[y][x + 16 * i] = b[(t + y) * n + col + x + 16 * i];
    }
    BARRIER();
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sum[i][j] += ta[k][4 * y + i] * tb[k][x + 16 * j];
    BARRIER();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(row + 4 * y + i) * n + col + x + 16 * j] = sum[i][j];
}

KERNEL scan(GLOBAL unsigned* out, GLOBAL const unsigned* in) {
  SHARED unsigned part[256];
  int l = LOCAL_ID(0);
  unsigned sum = in[GLOBAL_ID(0)];
  for (int step = 1; step < 256; step *= 2) {
    part[l] = sum;
    BARRIER();
    if (l >= step) sum += part[l - step];
    BARRIER();
  }
  out[GLOBAL_ID(0)] = sum;
}

KERNEL bitonic(GLOBAL unsigned* out, GLOBAL const unsigned* in) {
  SHARED unsigned keys[256];
  int l = LOCAL_ID(0);
  keys[l] = in[GLOBAL_ID(0)];
  BARRIER();
  for (int size = 2; size <= 256; size *= 2)
    for (int step = size / 2; step > 0; step /= 2) {
      int other = l ^ step;
      if (other > l) {
        unsigned low = keys[l], high = keys[other];
        if ((low > high) == ((l & size) == 0)) keys[l] = high, keys[other] = low;
      }
      BARRIER();
    }
  out[GLOBAL_ID(0)] = keys[l];
}

KERNEL softmax(GLOBAL float* out, GLOBAL const float* in, int width) {
  SHARED float part[128];
  int l = LOCAL_ID(0), row = GROUP_ID(0) * width;
  float most = -1e30f, sum = 0;
  for (int i = l; i < width; i += 128) most = fmaxf(most, in[row + i]);
  part[l] = most;
  BARRIER();
  for (int s = 64; s > 0; s >>= 1) {
    if (l < s) part[l] = fmaxf(part[l], part[l + s]);
    BARRIER();
  }
  most = part[0];
  BARRIER();
  for (int i = l; i < width; i += 128) sum += expf(in[row + i] - most);
  part[l] = sum;
  BARRIER();
  for (int s = 64; s > 0; s >>= 1) {
    if (l < s) part[l] += part[l + s];
    BARRIER();
  }
  for (int i = l; i < width; i += 128) out[row + i] = expf(in[row + i] - most) / part[0];
}

KERNEL blur(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* weights, int n) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1);
  float sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++)
      sum += weights[5 * dy + dx + 12] * in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
  out[y * n + x] = sum;
}

KERNEL crc(GLOBAL unsigned* out, GLOBAL const unsigned* in, GLOBAL const unsigned* table) {
  SHARED unsigned own[256];
  own[LOCAL_ID(0)] = table[LOCAL_ID(0)];
  BARRIER();
  unsigned sum = in[GLOBAL_ID(0)];
  for (int i = 0; i < 16; i++) sum = own[sum & 255] ^ (sum >> 8);
  out[GLOBAL_ID(0)] = sum;
}

KERNEL tally(GLOBAL unsigned* counts, GLOBAL const unsigned* in) {
  ATOMIC_ADD(&counts[in[GLOBAL_ID(0)] >> 16], 1u);
}

KERNEL particles(GLOBAL float4* out, GLOBAL const float4* in, float step) {
  float4 p = in[GLOBAL_ID(0)];
  float scale = step / sqrtf(p.x * p.x + p.y * p.y + p.z * p.z + 1);
  p.x += p.y * scale, p.y -= p.z * scale, p.z += p.w * scale;
  out[GLOBAL_ID(0)] = p;
}

KERNEL matvec(GLOBAL float* out, GLOBAL const float* a, GLOBAL const float* x, int width) {
  int row = GLOBAL_ID(0);
  float sum = 0;
  for (int i = 0; i < width; i++) sum += a[row * width + i] * x[i];
  out[row] = sum;
}

#ifndef __OPENCL_VERSION__
KERNEL shuffles(float* out, const float* in) {
  float sum = in[GLOBAL_ID(0)];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step, 32);
  if (LOCAL_ID(0) % 32 == 0) out[GLOBAL_ID(0) / 32] = sum;
}

// Each wave makes 16 by 16 elements of `a` times the transpose of `b`. It needs a target with MFMA, such as gfx90a.
KERNEL matrix(float* c, const _Float16* a, const _Float16* b, int n) {
#if defined __gfx908__ || defined __gfx90a__
  using halves = _Float16 __attribute__((ext_vector_type(4)));
  using floats = float __attribute__((ext_vector_type(4)));
  int lane = LOCAL_ID(0) % 16, quarter = LOCAL_ID(0) / 16, row = 16 * GROUP_ID(1), col = 16 * GROUP_ID(0);
  floats sum = 0;
  for (int k = 4 * quarter; k < n; k += 16)
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(*(halves*)&a[(row + lane) * n + k], *(halves*)&b[(col + lane) * n + k], sum, 0, 0, 0);
  for (int at = 0; at < 4; at++) c[(row + 4 * quarter + at) * n + col + lane] = sum[at];
#endif
}
#endif
