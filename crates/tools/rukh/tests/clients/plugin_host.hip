// Opens and closes the library that its argument names, more often than the device could hold its code.
#include <dlfcn.h>
#include "../programs/check.h"

int main(int, char** argv) {
  int* cells;
  OK(hipHostMalloc(&cells, 8));
  for (int round = 0; round < 20; round++) {
    void* library = dlopen(argv[1], RTLD_NOW);
    EXPECT(library);
    cells[0] = cells[1] = 0;
    reinterpret_cast<void (*)(int*, int*)>(dlsym(library, "start"))(cells, cells + 1);
    OK(hipGetLastError());
    EXPECT(!dlclose(library) && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
    cells[0] = 1;
    OK(hipDeviceSynchronize());
    EXPECT(cells[1] == 101);
  }
  puts("each library started afresh");
}
