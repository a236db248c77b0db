// Stands in front of a real libLLVM, and fails as FAULT says. Each failure adds its process's id to the file FAULT_LOG.
//
// The failures come when a module is optimised; with FAULT_IN_ALL_FORMS also when it is not, and with FAULT_ONCE only the
// first time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fail(const char* fault) {
  FILE* log = fopen(getenv("FAULT_LOG"), "a");
  fprintf(log, "%d\n", getpid());
  fclose(log);
  if (!strcmp(fault, "crash")) abort();
  // As on a machine that is busy with other things.
  if (!strcmp(fault, "dawdle")) sleep(6);
  // It goes on when the log has been removed.
  while (!strcmp(fault, "wait") && !access(getenv("FAULT_LOG"), F_OK)) usleep(10000);
  while (!strcmp(fault, "spin")) __asm__ volatile("");
  while (!strcmp(fault, "grow")) {
    memset(malloc(1 << 20), 1, 1 << 20);
    usleep(100);
  }
}

void* LLVMRunPasses(void* module, const char* passes, void* machine, void* options) {
  int is_struck = strstr(passes, "instcombine") || strstr(passes, "O2") || getenv("FAULT_IN_ALL_FORMS");
  int is_spent = getenv("FAULT_ONCE") && !access(getenv("FAULT_LOG"), F_OK);
  if (is_struck && !is_spent) fail(getenv("FAULT"));
  void* (*real)(void*, const char*, void*, void*) = dlsym(RTLD_NEXT, "LLVMRunPasses");
  return real(module, passes, machine, options);
}
