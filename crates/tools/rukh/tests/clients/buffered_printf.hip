// A module that prints by a constant format, and by one that the compiler cannot know.
extern "C" __attribute__((device)) int printf(const char*, ...);
__attribute__((device)) char format[] = "made at run time: %d\n";

extern "C" __attribute__((global)) void speak() {
  int lane = __builtin_amdgcn_workitem_id_x();
  printf("lane %d has %.2f, %s and %lx\n", lane, 1.25 * lane, "a word", 0xffffffffffl);
  if (lane == 1) printf(format, 7);
}
