// A diamond of nodes runs in order, and can be cloned, nested, changed and updated.
// gpus: gfx906
// prints: the graph did as it was told
#include "check.h"

__global__ void scale(int* values, int factor) { values[threadIdx.x] *= factor; }
__global__ void add(const int* a, const int* b, int* sum) { sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x]; }

hipKernelNodeParams kernel(const void* function, void** arguments) {
  return {dim3(64), nullptr, const_cast<void*>(function), dim3(1), arguments, 0};
}

int main() {
  int *a, *b, *sum, *result, factor = 3, calls = 0, start[64];
  for (int i = 0; i < 64; i++) start[i] = i;
  for (int** each : {&a, &b, &sum}) OK(hipMalloc(each, sizeof start));
  OK(hipHostMalloc(&result, sizeof start));
  void *scaling[] = {&a, &factor}, *adding[] = {&a, &b, &sum};
  hipKernelNodeParams scaled = kernel((const void*)scale, scaling), added = kernel((const void*)add, adding), seen;
  hipMemsetParams fill = {b, 4, 1, 0, 1000, 64};
  hipHostNodeParams count = {[](void* calls) { ++*static_cast<int*>(calls); }, &calls};

  hipGraph_t graph, clone, outer;
  hipGraphNode_t in, branches[2], join, out, last, twin, culprit;
  OK(hipGraphCreate(&graph, 0));
  // Made in an order that the edges must overrule.
  OK(hipGraphAddMemcpyNode1D(&out, graph, nullptr, 0, result, sum, sizeof start, hipMemcpyDeviceToHost));
  OK(hipGraphAddMemcpyNode1D(&in, graph, nullptr, 0, a, start, sizeof start, hipMemcpyHostToDevice));
  OK(hipGraphAddKernelNode(&branches[0], graph, &in, 1, &scaled));
  OK(hipGraphAddMemsetNode(&branches[1], graph, nullptr, 0, &fill));
  OK(hipGraphAddKernelNode(&join, graph, branches, 2, &added));
  OK(hipGraphAddDependencies(graph, &join, &out, 1));
  OK(hipGraphAddHostNode(&last, graph, &out, 1, &count));
  factor = 5;
  OK(hipGraphKernelNodeGetParams(branches[0], &seen));
  EXPECT(*static_cast<int*>(seen.kernelParams[1]) == 3 && *static_cast<int**>(seen.kernelParams[0]) == a && seen.blockDim.x == 64);
  size_t edges, roots;
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
  OK(hipGraphGetRootNodes(graph, nullptr, &roots));
  EXPECT(edges == 5 && roots == 2 && hipGraphAddDependencies(graph, &join, &out, 1) == hipErrorInvalidValue);

  hipStream_t stream;
  hipGraphExec_t executable, nested;
  OK(hipStreamCreate(&stream));
  auto gives = [&](hipGraphExec_t which) { return hipGraphLaunch(which, stream) || hipStreamSynchronize(stream) ? -1 : result[63]; };
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  EXPECT(gives(executable) == 1000 + 63 * 3 && calls == 1);
  OK(hipGraphExecKernelNodeSetParams(executable, branches[0], &scaled));
  EXPECT(gives(executable) == 1000 + 63 * 5 && calls == 2);

  hipGraphExecUpdateResult outcome;
  OK(hipGraphClone(&clone, graph));
  OK(hipGraphNodeFindInClone(&twin, branches[1], clone));
  fill.value = 2000;
  OK(hipGraphMemsetNodeSetParams(twin, &fill));
  OK(hipGraphExecUpdate(executable, clone, &culprit, &outcome));
  EXPECT(outcome == hipGraphExecUpdateSuccess && gives(executable) == 2000 + 63 * 3);
  OK(hipGraphDestroyNode(twin));
  EXPECT(hipGraphExecUpdate(executable, clone, &culprit, &outcome) == hipErrorGraphExecUpdateFailure);
  EXPECT(outcome == hipGraphExecUpdateErrorTopologyChanged && gives(executable) == 2000 + 63 * 3);

  OK(hipGraphCreate(&outer, 0));
  OK(hipGraphAddChildGraphNode(&twin, outer, nullptr, 0, graph));
  OK(hipGraphInstantiate(&nested, outer, nullptr, nullptr, 0));
  OK(hipGraphAddDependencies(graph, &last, &in, 1));
  EXPECT(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) == hipErrorInvalidValue);
  for (hipGraph_t each : {graph, clone, outer}) OK(hipGraphDestroy(each));
  EXPECT(gives(nested) == 1000 + 63 * 3 && hipGraphNodeGetDependencies(join, nullptr, &edges) == hipErrorInvalidValue);
  OK(hipGraphExecDestroy(nested));
  EXPECT(gives(nested) == -1);
  puts("the graph did as it was told");
}
