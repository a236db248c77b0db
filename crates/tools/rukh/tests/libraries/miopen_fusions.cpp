// The arguments of MIOpen's fusions, Find 2.0, reductions, dropout, normalisations and padded sequences.
#define MIOPEN_BETA_API 1
#include "miopen_client.h"
#include "miopen_newer.h"

// [1 2] under two filters of one tap gives [10 20] and [-1 -2].
struct Layer {
  miopenTensorDescriptor_t x_desc = tensor({1, 1, 1, 2});
  miopenTensorDescriptor_t w_desc = tensor({2, 1, 1, 1});
  miopenTensorDescriptor_t y_desc = tensor({1, 2, 1, 2});
  miopenTensorDescriptor_t bias_desc = tensor({1, 2, 1, 1});
  miopenConvolutionDescriptor_t conv = convolution(0, 1);
  miopenActivationDescriptor_t relu;
  Buffer<float> x{{1, 2}};
  Buffer<float> w{{10, -1}};
  Buffer<float> bias{{-15, 3}};
  Buffer<float> y{Floats(4, NAN)};

  Layer() {
    OK(miopenCreateActivationDescriptor(&relu));
    OK(miopenSetActivationDescriptor(relu, miopenActivationRELU, 0, 0, 0));
  }
};

// As ONNX Runtime makes it, with a whole tensor as a first bias.
void fusion_plan() {
  Layer layer;
  Buffer<float> z({1, 2, 3, 4});
  miopenFusionPlanDescriptor_t plan;
  miopenFusionOpDescriptor_t conv, add, bias, activation, found;
  miopenOperatorArgs_t arguments;
  OK(miopenCreateFusionPlan(&plan, miopenVerticalFusion, layer.x_desc));
  OK(miopenCreateOperatorArgs(&arguments));
  OK(miopenCreateOpConvForward(plan, &conv, layer.conv, layer.w_desc));
  OK(miopenCreateOpBiasForward(plan, &add, layer.y_desc));
  OK(miopenCreateOpBiasForward(plan, &bias, layer.bias_desc));
  OK(miopenCreateOpActivationForward(plan, &activation, miopenActivationLEAKYRELU));
  OK(miopenFusionPlanGetOp(plan, 2, &found));
  EXPECT(found == bias && miopenFusionPlanGetOp(plan, 4, &found) == miopenStatusBadParm);

  auto execute = [&] {
    return miopenExecuteFusionPlan(handle, plan, layer.x_desc, layer.x, layer.y_desc, layer.y, arguments);
  };
  EXPECT(execute() == miopenStatusBadParm);
  OK(miopenCompileFusionPlan(handle, plan));
  OK(miopenSetOpArgsConvForward(arguments, conv, &one, &zero, layer.w));
  EXPECT(execute() == miopenStatusBadParm);
  EXPECT(miopenSetOpArgsBiasForward(arguments, conv, &one, &zero, z) == miopenStatusBadParm);
  OK(miopenSetOpArgsBiasForward(arguments, add, &one, &zero, z));
  OK(miopenSetOpArgsBiasForward(arguments, bias, &one, &zero, layer.bias));
  OK(miopenSetOpArgsActivForward(arguments, activation, &one, &zero, 0.5, 0, 0));
  OK(execute());
  EXPECT(layer.y.is({-2, 7, 5, 5}));

  OK(miopenCreateOpBiasForward(plan, &bias, tensor({1, 3, 1, 1})));
  EXPECT(miopenCompileFusionPlan(handle, plan) == miopenStatusBadParm);
  OK(miopenDestroyFusionPlan(plan));
  EXPECT(miopenSetOpArgsConvForward(arguments, conv, &one, &zero, layer.w) == miopenStatusBadParm);

  // The output is also the term that is added.
  float two = 2;
  OK(miopenConvolutionBiasActivationForward(handle, &two, layer.x_desc, layer.x, layer.w_desc, layer.w, layer.conv,
                                            miopenConvolutionFwdAlgoDirect, nullptr, 0, &one, layer.y_desc, z,
                                            layer.bias_desc, layer.bias, layer.relu, layer.y_desc, z));
  EXPECT(z.is({6, 27, 4, 3}));

  // Older releases of ONNX Runtime count a convolution's dimensions by this refusal.
  int values[3];
  EXPECT(miopenGetConvolutionNdDescriptor(layer.conv, 3, nullptr, values, values, values, nullptr) != 0);
}

miopenSolution_t first_solution(miopenProblem_t problem, miopenFindOptions_t options = nullptr) {
  miopenSolution_t solution;
  size_t count = 0;
  OK(miopenFindSolutions(handle, problem, options, &solution, &count, 1));
  EXPECT(count == 1);
  return solution;
}

void find_2() {
  Layer layer;
  miopenProblem_t problem, bias, activation;
  OK(miopenCreateConvProblem(&problem, layer.conv, miopenProblemDirectionForward));
  OK(miopenSetProblemTensorDescriptor(problem, miopenTensorConvolutionX, layer.x_desc));
  OK(miopenSetProblemTensorDescriptor(problem, miopenTensorConvolutionW, layer.w_desc));
  OK(miopenSetProblemTensorDescriptor(problem, miopenTensorConvolutionY, layer.y_desc));
  std::vector<miopenTensorArgument_t> tensors = {{miopenTensorConvolutionX, nullptr, layer.x},
                                                 {miopenTensorConvolutionW, &layer.w_desc, layer.w},
                                                 {miopenTensorConvolutionY, nullptr, layer.y}};
  miopenFindOptions_t options;
  OK(miopenCreateFindOptions(&options));
  OK(miopenSetFindOptionWorkspaceLimit(options, 0));
  for (auto &tensor : tensors) OK(miopenSetFindOptionPreallocatedTensor(options, tensor.id, tensor.buffer));
  float time = 0;
  OK(miopenGetSolutionTime(first_solution(problem, options), &time));
  EXPECT(time > 0 && layer.y.is({10, 20, -1, -2}));

  auto solution = first_solution(problem);
  size_t size;
  OK(miopenGetSolutionSize(solution, &size));
  std::vector<char> saved(size);
  OK(miopenSaveSolution(solution, saved.data()));
  OK(miopenLoadSolution(&solution, saved.data(), size));
  OK(hipMemset(layer.y, 0, 16));
  OK(miopenRunSolution(handle, solution, 3, tensors.data(), nullptr, 0));
  EXPECT(layer.y.is({10, 20, -1, -2}));
  EXPECT(miopenRunSolution(handle, solution, 2, tensors.data(), nullptr, 0) == miopenStatusBadParm);
  saved.back() ^= 1;
  EXPECT(miopenLoadSolution(&solution, saved.data(), size) == miopenStatusBadParm);

  OK(miopenCreateBiasProblem(&bias, miopenProblemDirectionForward));
  OK(miopenSetProblemTensorDescriptor(bias, miopenTensorBias, layer.bias_desc));
  OK(miopenCreateActivationProblem(&activation, layer.relu, miopenProblemDirectionForward));
  OK(miopenFuseProblems(problem, bias));
  OK(miopenFuseProblems(problem, activation));
  solution = first_solution(problem);
  OK(miopenDestroyProblem(problem));
  tensors[2].id = miopenTensorActivationY;
  tensors.push_back({miopenTensorBias, nullptr, layer.bias});
  OK(miopenRunSolution(handle, solution, 4, tensors.data(), nullptr, 0));
  EXPECT(layer.y.is({0, 5, 2, 1}));

  // An activation's X has had these numbers in ROCm 6.1, 6.2 and since, and its Y the next.
  for (int first : {4, 36, 37}) {
    auto id = [&](int offset) { return miopenTensorArgumentId_t(first + offset); };
    OK(miopenCreateActivationProblem(&activation, layer.relu, miopenProblemDirectionForward));
    OK(miopenSetProblemTensorDescriptor(activation, id(0), layer.bias_desc));
    Buffer<float> y({NAN, NAN});
    tensors = {{id(0), nullptr, layer.bias}, {id(1), nullptr, y}};
    OK(miopenRunSolution(handle, first_solution(activation), 2, tensors.data(), nullptr, 0));
    EXPECT(y.is({0, 3}));
  }
}

void bytes() {
  auto desc = tensor({1, 2, 1, 1}, {}, miopenInt8);
  auto y_desc = tensor({1, 1, 1, 1}, {}, miopenInt32);
  auto conv = convolution(0, 1);
  Buffer<int8_t> x({-128, 127});
  Buffer<int> y({0});
  OK(miopenConvolutionForward(handle, &one, desc, x, desc, x, conv, miopenConvolutionFwdAlgoWinograd, &zero, y_desc, y,
                              nullptr, 0));
  EXPECT(y.is({128 * 128 + 127 * 127}));
  EXPECT(miopenConvolutionBackwardData(handle, &one, y_desc, y, desc, x, conv, miopenConvolutionBwdDataAlgoGEMM, &zero,
                                       desc, x, nullptr, 0) == miopenStatusBadParm);

  // As floats with 4 bits of exponent these are 1 and 3, and with 5 bits 1 and 6.
  Buffer<uint8_t> floats({0x40, 0x4c, 0x40, 0x4a});
  Buffer<float> sum({NAN});
  OK(miopenConvolutionForward(handle, &one, tensor({1, 2, 1, 1}, {}, miopenDataType_t(7)), floats,
                              tensor({1, 2, 1, 1}, {}, miopenDataType_t(8)), floats + 2, conv,
                              miopenConvolutionFwdAlgoGEMM, &zero, tensor({1, 1, 1, 1}), sum, nullptr, 0));
  EXPECT(sum.is({19}));
}

void reductions() {
  miopenReduceTensorDescriptor_t reduction;
  OK(miopenCreateReduceTensorDescriptor(&reduction));
  auto set = [&](miopenReduceTensorOp_t operation) {
    OK(miopenSetReduceTensorDescriptor(reduction, operation, miopenFloat, MIOPEN_NOT_PROPAGATE_NAN,
                                       MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES, MIOPEN_32BIT_INDICES));
  };
  auto a_desc = tensor({2, 3});
  auto c_desc = tensor({2, 1});
  Buffer<float> a({1, -7, 3, 9, 5, 9});
  Buffer<float> c({NAN, NAN});
  Buffer<int> indices({-1, -1});
  size_t size;
  set(MIOPEN_REDUCE_TENSOR_AMAX);
  OK(miopenGetReductionIndicesSize(handle, reduction, a_desc, c_desc, &size));
  EXPECT(miopenReduceTensor(handle, reduction, indices, 4, nullptr, 0, &one, a_desc, a, &zero, c_desc, c) != 0);
  OK(miopenReduceTensor(handle, reduction, indices, size, nullptr, 0, &one, a_desc, a, &zero, c_desc, c));
  EXPECT(size == 8 && c.is({7, 9}) && indices.is({1, 0}));

  // Into one value, and with factors that are doubles as the data are.
  set(MIOPEN_REDUCE_TENSOR_ADD);
  Buffer<double> terms({1e17, -1e17, 3});
  Buffer<double> sum({100});
  double two = 2;
  OK(miopenReduceTensor(handle, reduction, nullptr, 0, nullptr, 0, &two, tensor({1, 3}, {}, miopenDouble), terms, &two,
                        tensor({1, 1}, {}, miopenDouble), sum));
  EXPECT(sum.is({206}));
}

void dropout() {
  miopenDropoutDescriptor_t dropout;
  OK(miopenCreateDropoutDescriptor(&dropout));
  auto desc = tensor({100});
  size_t states_size, size;
  OK(miopenDropoutGetStatesSize(handle, &states_size));
  OK(miopenDropoutGetReserveSpaceSize(desc, &size));
  Buffer<char> states((std::vector<char>(states_size)));
  Buffer<char> mask((std::vector<char>(size)));
  Buffer<float> x(Floats(100, 1));
  Buffer<float> y(Floats(100, NAN));
  auto set = [&](float rate, int seed, bool uses_mask, bool evolves) {
    return miopenSetDropoutDescriptor(dropout, handle, rate, states, states_size, seed, uses_mask, evolves,
                                      MIOPEN_RNG_PSEUDO_XORWOW);
  };
  auto forward = [&] {
    OK(miopenDropoutForward(handle, dropout, desc, desc, x, desc, y, mask, size));
    return y.read();
  };
  EXPECT(set(1.5, 1, false, false) == miopenStatusBadParm);
  OK(set(0.5, 1, false, false));
  auto first = forward();
  auto kept = mask.read();
  for (int at = 0; at < 100; at++) EXPECT(first[at] == 2 * kept[at]);
  for (char *reserve : {mask.data, (char *)nullptr}) {
    Buffer<float> dx(Floats(100, NAN));
    OK(miopenDropoutBackward(handle, dropout, desc, desc, x, desc, dx, reserve, size));
    EXPECT(dx.is(first));
  }
  EXPECT(forward() == first);
  OK(set(0.5, 2, true, false));
  EXPECT(forward() == first);
  OK(set(0.5, 2, false, false));
  EXPECT(forward() != first);
  OK(set(0.5, 2, false, true));
  EXPECT(forward() != forward());
}

void normalisations() {
  auto x_desc = tensor({1, 2, 2});
  auto pair = tensor({2});
  Buffer<float> x({1, 3, 10, 2});
  Buffer<float> y(Floats(4, NAN));
  Buffer<float> weight({2, 3});
  Buffer<float> bias({10, 20});
  Buffer<float> mean({NAN, NAN});
  Buffer<float> inverse({NAN, NAN});
  OK(miopenLayerNormForward(handle, MIOPEN_WEIGHT_BIAS, x_desc, x, pair, weight, pair, bias, 0, 2, x_desc, y, pair,
                            mean, pair, inverse));
  EXPECT(y.is({8, 23, 12, 17}) && mean.is({2, 6}) && inverse.is({1, 0.25}));
  auto in_groups = [&](miopenNormMode_t mode, int groups) {
    return miopenGroupNormForward(handle, mode, x_desc, x, pair, weight, pair, bias, groups, 0, x_desc, y, pair,
                                  nullptr, pair, nullptr);
  };
  OK(in_groups(MIOPEN_WEIGHT_BIAS, 2));
  EXPECT(y.is({8, 12, 23, 17}));
  OK(in_groups(MIOPEN_ELEMENTWISE_AFFINE, 2));
  EXPECT(y.is({-1, 1, 1, -1}));
  EXPECT(in_groups(MIOPEN_WEIGHT_BIAS, 3) == miopenStatusBadParm);
  EXPECT(in_groups(MIOPEN_WEIGHT_BIAS, 0) == miopenStatusBadParm);
}

// The network adds up its inputs.
void padded_sequences() {
  miopenRNNDescriptor_t network;
  OK(miopenCreateRNNDescriptor(&network));
  OK(miopenSetRNNDescriptor(network, 1, 1, miopenRNNlinear, miopenRNNunidirection, miopenRNNRELU, miopenRNNNoBias,
                            miopenRNNdefault, miopenFloat));
  miopenSeqTensorDescriptor_t desc;
  OK(miopenCreateSeqTensorDescriptor(&desc));
  int lengths[] = {1, 0, 2};
  float padding = -1;
  auto set = [&](miopenRNNBaseLayout_t layout) {
    return miopenSetRNNDataSeqTensorDescriptor(desc, miopenFloat, layout, 2, 3, 1, lengths, &padding);
  };
  EXPECT(set(miopenRNNDataSeqMajorNotPadded) == miopenStatusBadParm);
  OK(set(miopenRNNDataBatchMajorPadded));
  auto states = tensor({1, 3, 1});
  Buffer<float> x({1, NAN, NAN, NAN, 2, 3});
  Buffer<float> y(Floats(6, NAN));
  Buffer<float> w({1, 1});
  Buffer<float> hx({10, 20, 30});
  Buffer<float> hy(Floats(3, NAN));
  OK(miopenRNNForward(handle, network, miopenRNNInference, desc, x, states, hx, hy, states, nullptr, nullptr, desc, y,
                      w, 8, nullptr, 0, nullptr, 0));
  EXPECT(y.is({11, -1, -1, -1, 32, 35}) && hy.is({11, 0, 35}));
}

int main() {
  OK(miopenCreate(&handle));
  fusion_plan();
  find_2();
  bytes();
  reductions();
  dropout();
  normalisations();
  padded_sequences();
  miopenMhaDescriptor_t attention;
  EXPECT(miopenCreateMhaDescriptor(&attention) == miopenStatusNotImplemented);
  return failures;
}
