// hipBLASLt's C++ classes and its transform, through AMD's own headers of ROCm 7.
#include "client.h"
#include <hipblaslt/hipblaslt-ext.hpp>
#include <memory>

using namespace hipblaslt_ext;
const auto N = HIPBLAS_OP_N;
const auto F32 = HIP_R_32F;
const float one = 1, zero = 0;
hipblasLtHandle_t handle;

GemmInputs inputs_of(const float *a, const float *b, float *d) {
  GemmInputs inputs;
  inputs.setA(a);
  inputs.setB(b);
  inputs.setD(d);
  inputs.setAlpha(&one);
  inputs.setBeta(&zero);
  return inputs;
}

void one_product() {
  Buffer<float> a({1, 2, 3, 4}), b({1, -1}), d({NAN, NAN}), bias({1, 5});
  GemmInputs inputs = inputs_of(a, b, d);
  inputs.setBias(bias);
  GemmEpilogue epilogue;
  epilogue.setMode(HIPBLASLT_EPILOGUE_CLAMP_BIAS_EXT);
  epilogue.setAct0(-0.5);
  epilogue.setAct1(2);
  EXPECT(GemmEpilogue(epilogue).getAct1() == 2 && inputs.getBias() == bias.data);

  std::vector<Gemm> moved;
  for (int count = 0; count < 3; count++) moved.push_back(Gemm(handle, N, N, F32, F32, F32, F32, HIPBLAS_COMPUTE_32F));
  auto gemm = std::make_unique<Gemm>(std::move(moved[0]));
  OK(gemm->setProblem(2, 1, 2, 1, epilogue, inputs));
  std::vector<hipblasLtMatmulHeuristicResult_t> found;
  OK(gemm->algoGetHeuristic(10, GemmPreference(), found));
  EXPECT(found.size() == 1 && found[0].workspaceSize == 0 && found[0].wavesCount == 1);
  OK(gemm->initialize(found[0].algo, nullptr));
  OK(gemm->run(nullptr));
  EXPECT(d.is({-0.5, 2}) && gemm->getKernelName() == "rukh_matmul" && gemm->getProblemTypes().getOpB() == N);

  std::vector<int> indices{getIndexFromAlgo(found[0].algo)};
  OK(getAlgosFromIndex(handle, indices, found));
  EXPECT(found.size() == 1);
}

void group_with_arguments_on_the_device() {
  Buffer<float> a({1, 2, 3, 4}), b({1, 10}), first({NAN, NAN}), second({NAN, NAN});
  std::vector<int64_t> m{2, 2}, ones{1, 1}, k{2, 2};
  std::vector<GemmEpilogue> epilogues(1);
  std::vector<GemmInputs> inputs{inputs_of(a, b, first), inputs_of(a, b, second)};
  GroupedGemm group(handle, N, N, F32, F32, F32, F32, HIPBLAS_COMPUTE_32F);
  OK(group.setProblem(m, ones, k, ones, epilogues, inputs));
  std::vector<UserArguments> arguments(2);
  OK(group.getDefaultValueForDeviceUserArguments(arguments.data()));
  EXPECT(arguments[1].d == second.data && arguments[1].strideA1 == 2 && arguments[1].activationType == 0);
  arguments[1].k = 1;
  OK(group.run(Buffer<UserArguments>(arguments).data, nullptr));
  EXPECT(first.is({31, 42}) && second.is({1, 2}));
}

void transform() {
  Buffer<float> a({1, 2, 3, 4, 5, 6}), c(Floats(6, NAN));
  hipblasLtMatrixLayout_t by_columns, by_rows;
  OK(hipblasLtMatrixLayoutCreate(&by_columns, F32, 2, 3, 2));
  OK(hipblasLtMatrixLayoutCreate(&by_rows, F32, 2, 3, 3));
  const auto order = HIPBLASLT_ORDER_ROW;
  OK(hipblasLtMatrixLayoutSetAttribute(by_rows, HIPBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
  hipblasLtMatrixTransformDesc_t operation;
  OK(hipblasLtMatrixTransformDescCreate(&operation, F32));
  OK(hipblasLtMatrixTransform(handle, operation, &one, a, by_columns, &zero, nullptr, nullptr, c, by_rows, nullptr));
  EXPECT(c.is({1, 3, 5, 2, 4, 6}));
}

int main() {
  OK(hipblasLtCreate(&handle));
  one_product();
  group_with_arguments_on_the_device();
  transform();
  return failures != 0;
}
