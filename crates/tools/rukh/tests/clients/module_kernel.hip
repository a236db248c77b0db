// What load_module.hip loads. It needs no header, so any clang can build it for any version of code object.

__attribute__((device)) int bias = 100;
__attribute__((device)) int* where_bias_is = &bias;

extern "C" __attribute__((global)) void scale(int* out, char factor, long offset) {
  int thread = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  out[thread] += thread * factor + offset + *where_bias_is;
}
