// RCCL's functions by name, since its header is not installed.
#pragma once
#include <dlfcn.h>

struct Id { char bytes[128]; };
enum { INT8 = 0, INT = 2, HALF = 6, DOUBLE = 8 };
enum { SUM, PRODUCT, MAX, MIN, AVERAGE };
enum { INVALID_ARGUMENT = 4, INVALID_USAGE, REMOTE_ERROR };

template <class... A> int rccl(const char *name, A... arguments) {
  return ((int (*)(A...))dlsym(dlopen("librccl.so.1", RTLD_NOW), name))(arguments...);
}
