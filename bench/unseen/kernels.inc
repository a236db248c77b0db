// Habits of real programs that rukh is never tuned with. Once one has guided a change, it moves to another suite.
// Each writes its first argument and only reads the rest.
#ifdef __OPENCL_VERSION__
#define floorf floor
#endif

// Rotates pairs of a language model's features by angles from a table.
KERNEL rotary(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* turns, int features, int positions) {
  int pair = GLOBAL_ID(0), token = GLOBAL_ID(1);
  int at = token * features + 2 * pair, turn = token % positions * features + 2 * pair;
  out[at] = 3 + in[at] * turns[turn] - in[at + 1] * turns[turn + 1];
  out[at + 1] = in[at] * turns[turn + 1] + in[at + 1] * turns[turn];
}

// A workgroup for each row: its mean and variance by two sums in shared memory.
KERNEL standardise(GLOBAL float* out, GLOBAL const float* in, int width) {
  SHARED float sums[128], squares[128];
  int thread = LOCAL_ID(0);
  GLOBAL const float* row = in + GROUP_ID(0) * width;
  float sum = 0, square = 0;
  for (int i = thread; i < width; i += 128) sum += row[i], square += row[i] * row[i];
  sums[thread] = sum, squares[thread] = square;
  BARRIER();
  for (int apart = 64; apart > 0; apart /= 2) {
    if (thread < apart) sums[thread] += sums[thread + apart], squares[thread] += squares[thread + apart];
    BARRIER();
  }
  float mean = sums[0] / width, scale = rsqrtf(squares[0] / width - mean * mean + 1e-5f);
  for (int i = thread; i < width; i += 128) out[GROUP_ID(0) * width + i] = 4 + (row[i] - mean) * scale;
}

// Lays out the 3x3 patches of an image as the columns of a matrix.
KERNEL patches(GLOBAL float* out, GLOBAL const float* in, int side, int count) {
  int i = GLOBAL_ID(0);
  if (i >= count) return;
  int x = i % side, y = i / side % side, tap = i / (side * side) % 9, channel = i / (side * side * 9);
  int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
  out[i] = row >= 0 && row < side && column >= 0 && column < side ? in[(channel * side + row) * side + column] : 0;
}

// One step of a lattice Boltzmann flow with five directions.
KERNEL lattice(GLOBAL float* out, GLOBAL const float* in, int side, float rate) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1), cells = side * side;
  int left = (x + side - 1) % side, right = (x + 1) % side, up = (y + side - 1) % side, down = (y + 1) % side;
  float f[5] = {in[y * side + x], in[cells + y * side + left], in[2 * cells + y * side + right],
                in[3 * cells + up * side + x], in[4 * cells + down * side + x]};
  float density = 1 + f[0] + f[1] + f[2] + f[3] + f[4], u = (f[1] - f[2]) / density, v = (f[3] - f[4]) / density;
  float along[5] = {0, u, -u, v, -v};
  for (int k = 0; k < 5; k++) out[k * cells + y * side + x] = 1 + f[k] + rate * (density * (0.2f + 0.3f * along[k]) - f[k]);
}

// For each box, which of 32 others overlap it by more than a share.
KERNEL overlaps(GLOBAL unsigned* out, GLOBAL const float4* boxes, int count, float share) {
  int own = GLOBAL_ID(0), word = GLOBAL_ID(1);
  float4 a = boxes[own];
  unsigned bits = 0;
  for (int bit = 0; bit < 32; bit++) {
    float4 b = boxes[32 * word + bit];
    float width = fmaxf(0, fminf(a.x + a.z, b.x + b.z) - fmaxf(a.x, b.x));
    float height = fmaxf(0, fminf(a.y + a.w, b.y + b.w) - fmaxf(a.y, b.y));
    if (width * height > share * (a.z * a.w + b.z * b.w)) bits |= 1u << bit;
  }
  out[word * count + own] = bits;
}

// Each thread takes a sample down a forest of complete decision trees.
KERNEL forest(GLOBAL float* out, GLOBAL const float* samples, GLOBAL const unsigned* features, GLOBAL const float* limits, int trees) {
  int sample = GLOBAL_ID(0);
  float sum = 0;
  for (int tree = 0; tree < trees; tree++) {
    int node = 1;
    while (node < 128) node = 2 * node + (samples[16 * sample + features[256 * tree + node]] > limits[256 * tree + node]);
    sum += limits[256 * tree + node];
  }
  out[sample] = sum;
}

// Three bytes become four letters.
KERNEL base64(GLOBAL unsigned char* out, GLOBAL const unsigned char* in) {
  int i = GLOBAL_ID(0);
  unsigned bits = in[3 * i] << 16 | in[3 * i + 1] << 8 | in[3 * i + 2];
  for (int k = 0; k < 4; k++) {
    unsigned digit = bits >> (18 - 6 * k) & 63;
    out[4 * i + k] = digit < 26 ? 'A' + digit : digit < 52 ? 'a' - 26 + digit : digit < 62 ? '0' - 52 + digit : '+' + 4 * (digit - 62);
  }
}

// Sums what each of many views saw of a pixel, as a scanner's reconstruction does.
KERNEL backproject(GLOBAL float* out, GLOBAL const float* views, GLOBAL const float2* directions, int count, int side) {
  int x = GLOBAL_ID(0), y = GLOBAL_ID(1);
  float sum = 0;
  for (int view = 0; view < count; view++) {
    float place = x * directions[view].x + y * directions[view].y, whole = floorf(place);
    GLOBAL const float* seen = views + view * (2 * side + 1) + (int)whole;
    sum += seen[0] + (place - whole) * (seen[1] - seen[0]);
  }
  out[y * side + x] = sum;
}

// The nearest of some codes to each, by the number of bits in which they differ.
KERNEL hamming(GLOBAL unsigned* out, GLOBAL const unsigned* codes, GLOBAL const unsigned* known, int count) {
  int own = GLOBAL_ID(0);
  unsigned best = ~0u;
  for (int other = 0; other < count; other++) {
    unsigned distance = 0;
    for (int word = 0; word < 8; word++) distance += __builtin_popcount(codes[8 * own + word] ^ known[8 * other + word]);
    if ((distance << 16 | other) < best) best = distance << 16 | other;
  }
  out[own] = best;
}

// Runge and Kutta's steps along Lorenz's equations, in doubles.
KERNEL orbits(GLOBAL double* out, GLOBAL const double* starts, int steps, int count) {
  int i = GLOBAL_ID(0);
  double x = starts[i], y = starts[count + i], z = starts[2 * count + i], h = 0.002;
  for (int step = 0; step < steps; step++) {
    double mx = x + h / 2 * 10 * (y - x), my = y + h / 2 * (x * (28 - z) - y), mz = z + h / 2 * (x * y - 2.5 * z);
    x += h * 10 * (my - mx), y += h * (mx * (28 - mz) - my), z += h * (mx * my - 2.5 * mz);
  }
  out[i] = 100 + x + y + z;
}
