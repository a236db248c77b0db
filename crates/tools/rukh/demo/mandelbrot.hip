// The kernel of `rukh demo`. `./build` makes mandelbrot.co from it; it needs no header and no device library.

extern "C" __attribute__((global)) void mandelbrot(unsigned* image, unsigned width) {
  unsigned column = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  unsigned row = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  float scale = 3.0f / width, real = column * scale - 2.125f, imaginary = row * scale - 1.0f, x = 0, y = 0;
  unsigned steps = 0;
  for (; steps < 256 && x * x + y * y < 4.0f; steps++) {
    float next = x * x - y * y + real;
    y = 2 * x * y + imaginary, x = next;
  }
  image[row * width + column] = steps;
}
