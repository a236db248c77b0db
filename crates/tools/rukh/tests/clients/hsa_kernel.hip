// Needs no headers. Its blocks have 64 threads, which is more than its metadata allows: a queue does not look at that.
extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 32))) void add(int* values, const int* step) {
  values[64 * __builtin_amdgcn_workgroup_id_x() + __builtin_amdgcn_workitem_id_x()] += *step;
}
