// Needs no headers. Its blocks have 64 threads.
extern "C" __attribute__((global)) void add(int* values, const int* step) {
  values[64 * __builtin_amdgcn_workgroup_id_x() + __builtin_amdgcn_workitem_id_x()] += *step;
}
