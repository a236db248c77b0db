// MIOpen's functions through AMD's own header. The arithmetic has its tests in crates/libs/math; these are of the arguments.
#include "miopen_client.h"

// [1 2 3], padded by 1, under the filter [10 1], at a stride of 2.
void convolutions() {
  auto x_desc = tensor({1, 1, 1, 3}, {9, 9, 9, 2}), w_desc = tensor({1, 1, 1, 2}), y_desc = w_desc;
  auto conv = convolution(1, 2);
  Buffer<float> x({1, -1, 2, -1, 3}), w({10, 1}), y({NAN, NAN}), dy({5, 7}), dx({0, -1, 0, -1, 0}), dw({NAN, NAN});
  int n, c, h, width, found;
  OK(miopenGetConvolutionForwardOutputDim(conv, x_desc, w_desc, &n, &c, &h, &width));
  EXPECT(n == 1 && c == 1 && h == 1 && width == 2);

  miopenConvAlgoPerf_t results[4];
  OK(miopenFindConvolutionForwardAlgorithm(handle, x_desc, x, w_desc, w, conv, y_desc, y, 4, &found, results, nullptr, 0, true));
  EXPECT(found >= 2 && results[0].time > 0 && results[0].time <= results[1].time && results[1].memory == 0);
  float two = 2, minus = -1;
  OK(miopenConvolutionForward(handle, &two, x_desc, x, w_desc, w, conv, results[1].fwd_algo, &zero, y_desc, y, nullptr, 0));
  EXPECT(y.is({2, 46}));
  OK(miopenConvolutionForward(handle, &one, x_desc, x, w_desc, w, conv, miopenConvolutionFwdAlgoFFT, &minus, y_desc, y, nullptr, 0));
  EXPECT(y.is({-1, -23}));

  miopenConvSolution_t solutions[4];
  size_t count, listed, workspace = 1;
  OK(miopenConvolutionBackwardDataGetSolutionCount(handle, y_desc, w_desc, conv, x_desc, &count));
  OK(miopenConvolutionBackwardDataGetSolution(handle, y_desc, w_desc, conv, x_desc, 4, &listed, solutions));
  EXPECT(count == listed && listed >= 2);
  auto id = solutions[1].solution_id;
  OK(miopenConvolutionBackwardDataGetSolutionWorkspaceSize(handle, y_desc, w_desc, conv, x_desc, id, &workspace));
  OK(miopenConvolutionBackwardDataCompileSolution(handle, y_desc, w_desc, conv, x_desc, id));
  OK(miopenConvolutionBackwardDataImmediate(handle, y_desc, dy, w_desc, w, conv, x_desc, dx, nullptr, workspace, id));
  EXPECT(dx.is({5, -1, 70, -1, 7}));
  auto direct = miopenConvolutionBwdWeightsAlgoDirect;
  OK(miopenConvolutionBackwardWeights(handle, &one, y_desc, dy, x_desc, x, conv, direct, &zero, w_desc, dw, nullptr, 0));
  EXPECT(dw.is({14, 26}));

  auto bias_desc = tensor({1, 1, 1, 1});
  Buffer<float> bias({0});
  OK(miopenConvolutionBackwardBias(handle, &one, y_desc, dy, &zero, bias_desc, bias));
  OK(miopenConvolutionForwardBias(handle, &one, bias_desc, bias, &zero, y_desc, y));
  EXPECT(y.is({11, -11}));

  auto forward = [&](auto x_desc, void *x, auto conv, auto y_desc, void *y) {
    return miopenConvolutionForward(handle, &one, x_desc, x, w_desc, w, conv, miopenConvolutionFwdAlgoDirect, &zero, y_desc, y, nullptr, 0);
  };
  float on_host[8] = {};
  Buffer<float> freed({0, 0});
  OK(hipFree(freed));
  EXPECT(forward(x_desc, on_host, conv, y_desc, y) == miopenStatusBadParm);
  EXPECT(forward(x_desc, x + 1, conv, y_desc, y) == miopenStatusBadParm);
  EXPECT(forward(x_desc, x, conv, y_desc, freed) == miopenStatusBadParm);
  EXPECT(forward(x_desc, nullptr, conv, y_desc, y) == miopenStatusBadParm);
  EXPECT(forward(x_desc, x, conv, bias_desc, y) == miopenStatusBadParm);
  EXPECT(forward(x_desc, x, convolution(1, 2, 2), y_desc, y) == miopenStatusBadParm);
  EXPECT(forward(bias_desc, x, convolution(0, 1), y_desc, y) == miopenStatusBadParm);
  EXPECT(forward((miopenTensorDescriptor_t)conv, x, conv, y_desc, y) == miopenStatusBadParm);
  EXPECT(miopenConvolutionForwardImmediate(handle, w_desc, w, x_desc, x, conv, y_desc, y, nullptr, 0, 999) == miopenStatusBadParm);
  EXPECT(y.is({11, -11}));
}

void pooling() {
  miopenPoolingDescriptor_t pool;
  OK(miopenCreatePoolingDescriptor(&pool));
  OK(miopenSet2dPoolingDescriptor(pool, miopenPoolingMax, 2, 3, 0, 1, 1, 2));
  OK(miopenSetPoolingIndexType(pool, miopenIndexUint32));
  auto x_desc = tensor({1, 1, 2, 3}), y_desc = tensor({1, 1, 1, 2});
  int lens[4];
  size_t size;
  OK(miopenGetPoolingNdForwardOutputDim(pool, x_desc, 4, lens));
  OK(miopenPoolingGetWorkSpaceSizeV2(pool, y_desc, &size));
  EXPECT(lens[2] == 1 && lens[3] == 2 && size == 8);
  Buffer<float> x({1, 2, 6, 9, 4, 5}), y({0, 0}), dy({10, 20}), dx(Floats(6, NAN));
  Buffer<int> indices({0, 0});
  OK(miopenPoolingForward(handle, pool, &one, x_desc, x, &zero, y_desc, y, true, indices, size));
  OK(miopenPoolingBackward(handle, pool, &one, y_desc, y, y_desc, dy, x_desc, x, &zero, x_desc, dx, indices));
  EXPECT(y.is({9, 6}) && indices.is({4, 1}) && dx.is({0, 0, 20, 10, 0, 0}));
  OK(miopenSet2dPoolingDescriptor(pool, miopenPoolingAverage, 2, 3, 0, 1, 1, 2));
  OK(miopenPoolingForward(handle, pool, &one, x_desc, x, &zero, y_desc, y, true, nullptr, 0));
  EXPECT(y.is({4, 4.25}));
}

void normalisation() {
  auto desc = tensor({2, 1, 1, 2}), derived = tensor({1});
  OK(miopenDeriveBNTensorDescriptor(derived, desc, miopenBNSpatial));
  Buffer<float> x({1, 1, 5, 5}), y(Floats(4)), scale({3}), bias({10}), mean({1}), variance({0}), saved({0}), inverse({0});
  OK(miopenBatchNormalizationForwardTraining(handle, miopenBNSpatial, &one, &zero, desc, x, desc, y, derived, scale, bias, 0.75, mean, variance, 0, saved, inverse));
  EXPECT(y.is({7, 7, 13, 13}) && mean.is({2.5}) && variance.is({4}, 1e-6) && saved.is({3}) && inverse.is({0.5}));
  OK(miopenBatchNormalizationForwardInference(handle, miopenBNSpatial, &one, &zero, desc, x, desc, y, derived, scale, bias, mean, variance, 5));
  EXPECT(y.is({8.5, 8.5, 12.5, 12.5}, 1e-5));
  Buffer<float> dy({0, 0, 0, 4}), dscale({0}), dbias({0});
  OK(miopenBatchNormalizationBackward(handle, miopenBNSpatial, &one, &zero, &one, &one, desc, x, desc, dy, desc, y, derived, scale, dscale, bias, 0, saved, inverse));
  EXPECT(y.is({0, 0, -3, 3}) && dscale.is({4}) && bias.is({14}));

  miopenLRNDescriptor_t lrn;
  OK(miopenCreateLRNDescriptor(&lrn));
  OK(miopenSetLRNDescriptor(lrn, miopenLRNCrossChannel, 1, 3, 0.5, 1));
  OK(miopenLRNForward(handle, lrn, &one, desc, x, &zero, desc, y, false, nullptr));
  EXPECT(y.is({0.5, 0.5, 5 / sqrtf(76), 5 / sqrtf(76)}, 1e-6));
  OK(miopenLRNBackward(handle, lrn, &one, desc, y, desc, dy, desc, x, &zero, desc, y, nullptr));
  EXPECT(y.is({0, 0, 0, 4 / powf(76, 1.5)}, 1e-6));
}

void elements() {
  auto desc = tensor({1, 2, 1, 2}), channels = tensor({1, 2, 1, 1}), channels_last = tensor({1, 2, 1, 2}, {4, 1, 4, 2});
  Buffer<float> x({-2, 0, 2, 4}), y(Floats(4)), dx(Floats(4)), factors({10, 100});
  miopenActivationDescriptor_t leaky;
  OK(miopenCreateActivationDescriptor(&leaky));
  OK(miopenSetActivationDescriptor(leaky, miopenActivationLEAKYRELU, 0.5, 0, 0));
  OK(miopenActivationForward(handle, leaky, &one, desc, x, &zero, desc, y));
  Buffer<float> dy({8, 8, 8, 6});
  OK(miopenActivationBackward(handle, leaky, &one, desc, y, desc, dy, desc, x, &zero, desc, dx));
  EXPECT(y.is({-1, 0, 2, 4}) && dx.is({4, 4, 8, 6}));

  float low = 1 / (1 + expf(4)), two = 2;
  OK(miopenSoftmaxForward(handle, &one, desc, x, &zero, desc, y));
  OK(miopenSoftmaxBackward_V2(handle, &one, desc, y, desc, dy, &zero, desc, dx, MIOPEN_SOFTMAX_ACCURATE, MIOPEN_SOFTMAX_MODE_CHANNEL));
  EXPECT(y.is({low, low, 1 - low, 1 - low}, 1e-6) && dx.is({0, 2 * low * (1 - low), 0, -2 * low * (1 - low)}, 1e-5));

  OK(miopenSetTensor(handle, desc, y, &one));
  OK(miopenOpTensor(handle, miopenTensorOpMul, &one, desc, x, &two, channels, factors, &one, desc, y));
  OK(miopenScaleTensor(handle, desc, y, &two));
  OK(miopenTransformTensor(handle, &one, desc, y, &zero, channels_last, dx));
  EXPECT(y.is({-78, 2, 802, 1602}) && dx.is({-78, 802, 2, 1602}));
}

// The factors that set, scale and transform a tensor have its own type. The values are 0, 2, 3, 6 and 24.
template <class T> void typed_factors(miopenDataType_t type, std::vector<T> values) {
  auto desc = tensor({1, 1, 1, 1}, {}, type);
  Buffer<T> x(std::vector<T>(1));
  Buffer<T> y(std::vector<T>(1));
  OK(miopenSetTensor(handle, desc, x, &values[2]));
  OK(miopenTransformTensor(handle, &values[1], desc, x, &values[0], desc, y));
  EXPECT(x.is({values[2]}) && y.is({values[3]}));
  OK(miopenScaleTensor(handle, desc, x, &values[1]));
  OK(miopenTransformTensor(handle, &values[1], desc, x, &values[1], desc, y));
  EXPECT(x.is({values[3]}) && y.is({values[4]}));
}

void other_types() {
  typed_factors<short>(miopenHalf, {0, 0x4000, 0x4200, 0x4600, 0x4e00});
  typed_factors<short>(miopenBFloat16, {0, 0x4000, 0x4040, 0x40c0, 0x41c0});
  typed_factors<int>(miopenInt32, {0, 2, 3, 6, 24});
  typed_factors<double>(miopenDouble, {0, 2, 3, 6, 24});

  auto half_desc = tensor({1}, {}, miopenHalf);
  Buffer<short> halves({0x4200, 0});
  OK(miopenTransformTensor(handle, &one, half_desc, halves, &zero, half_desc, halves + 1));
  EXPECT(halves.is({0x4200, 0x4200}));

  auto plain_desc = tensor({2, 1, 1, 1}, {}, miopenInt8);
  auto padded_desc = tensor({2, 4, 1, 1}, {}, miopenInt8);
  Buffer<signed char> plain({5, -6});
  Buffer<signed char> padded(std::vector<signed char>(8, 9));
  Buffer<signed char> back({0, 0});
  OK(miopenTransformTensor(handle, &one, plain_desc, plain, &zero, padded_desc, padded));
  OK(miopenTransformTensor(handle, &one, padded_desc, padded, &zero, plain_desc, back));
  EXPECT(padded.is({5, 0, 0, 0, -6, 0, 0, 0}) && back.is({5, -6}));
}

// Two ReLU layers of one unit, whose weights are all 1. The states have room for two sequences, and one runs.
void states_of_a_larger_batch() {
  miopenRNNDescriptor_t network;
  OK(miopenCreateRNNDescriptor(&network));
  OK(miopenSetRNNDescriptor(network, 1, 2, miopenRNNlinear, miopenRNNunidirection, miopenRNNRELU, miopenRNNNoBias,
                            miopenRNNdefault, miopenFloat));
  auto step = tensor({1, 1});
  auto states = tensor({2, 2, 1});
  auto w_desc = tensor({4, 1});
  size_t size;
  OK(miopenGetRNNTrainingReserveSize(handle, network, 1, &step, &size));
  Buffer<char> reserve((std::vector<char>(size)));
  Buffer<float> x({1});
  Buffer<float> y({0});
  Buffer<float> w({1, 1, 1, 1});
  Buffer<float> hx({10, 7000, 100, 9000});
  Buffer<float> hy(Floats(4, NAN));
  OK(miopenRNNForwardTraining(handle, network, 1, &step, x, states, hx, states, nullptr, w_desc, w, &step, y, states,
                              hy, states, nullptr, nullptr, 0, reserve, size));
  EXPECT(y.is({111}) && hy.is({11, 0, 111, 0}));

  Buffer<float> dy({1});
  Buffer<float> dhy({20, 7000, 300, 9000});
  Buffer<float> dhx(Floats(4, NAN));
  OK(miopenRNNBackwardData(handle, network, 1, &step, y, &step, dy, states, dhy, states, nullptr, w_desc, w, states, hx,
                           states, nullptr, &step, x, states, dhx, states, nullptr, nullptr, 0, reserve, size));
  EXPECT(x.is({321}) && dhx.is({321, 0, 301, 0}));

  // The network has no biases, and to set one does nothing.
  OK(miopenSetRNNLayerBias(handle, network, 0, step, w_desc, w, 0, tensor({1}), y));
  OK(miopenSetRNNLayerParam(handle, network, 1, step, w_desc, w, 0, step, y));
  EXPECT(w.is({1, 1, 111, 1}));
}

// The work must wait for a callback that holds the stream up, and a graph must repeat it.
void streams() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(miopenSetStream(handle, stream));
  float *pinned, two = 2;
  OK(hipHostMalloc((void **)&pinned, sizeof(float)));
  *pinned = 0;
  auto desc = tensor({1});
  OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *to) { usleep(20000), *(float *)to = 3; }, pinned, 0));
  OK(miopenScaleTensor(handle, desc, pinned, &two));
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(miopenScaleTensor(handle, desc, pinned, &two));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  EXPECT(*pinned == 48);
}

int main() {
  OK(miopenCreate(&handle));
  convolutions(), pooling(), normalisation(), elements(), other_types(), states_of_a_larger_batch(), streams();
  OK(miopenDestroy(handle));
  EXPECT(miopenDestroy(handle) == miopenStatusBadParm);
  return failures;
}
