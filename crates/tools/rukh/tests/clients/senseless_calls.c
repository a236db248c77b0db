// Calls each function that its arguments name, once with nothing but zeros, and once with every argument the address of
// some zeros: a good pointer, a handle that was never made, and a size that is far too large.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef unsigned long word;
#define FOUR(x) x, x, x, x
#define MANY(x) FOUR(x), FOUR(x), FOUR(x), FOUR(x)

int main(int count, char** names) {
  static word zeros[1 << 10];
  dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_GLOBAL), dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_GLOBAL);
  for (int at = 1; at < count; at++) {
    for (int round = 0; round < 2; round++) {
      ((int (*)(void))dlsym(RTLD_DEFAULT, "hsa_init"))();
      memset(zeros, 0, sizeof zeros);
      printf("%s ", names[at]), fflush(stdout);
      printf("%d\n", ((int (*)(MANY(word)))dlsym(RTLD_DEFAULT, names[at]))(MANY(round ? (word)zeros : 0)));
    }
  }
}
