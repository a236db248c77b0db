// The calls that PyTorch's source makes when it starts and when it trains a convolution, a batch normalisation and a
// linear layer. It is built as a library, and laid out as in PyTorch's wheel.
#include "../programs/check.h"
#include <hipblas/hipblas.h>
#include <hipblaslt/hipblaslt.h>
#include <miopen/miopen.h>
#include <rocblas/rocblas.h>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define MUST(call) if (int status = (call)) printf("%s: %d\n", #call, status), exit(1)

constexpr int batch = 4, channels = 2, side = 6, filters = 3, classes = 5;
constexpr int features = filters * side * side;
constexpr float one = 1, zero = 0;

// The caching allocator takes blocks of 2 MiB, and gives out parts of them.
static float* tensor(size_t count, float scale = 0) {
  static char* next;
  if (!next) {
    hipStreamCaptureStatus capture;
    MUST(hipStreamIsCapturing(nullptr, &capture));
    MUST(hipMalloc(&next, 2 << 20));
  }
  std::vector<float> values(count);
  for (float& value : values) value = scale * (drand48() - 0.5);
  float* start = reinterpret_cast<float*>(next);
  MUST(hipMemcpyWithStream(start, values.data(), 4 * count, hipMemcpyHostToDevice, nullptr));
  next += (4 * count + 511) / 512 * 512;
  return start;
}

static std::vector<float> on_host(const float* from, size_t count) {
  std::vector<float> values(count);
  MUST(hipMemcpyWithStream(values.data(), from, 4 * count, hipMemcpyDeviceToHost, nullptr));
  return values;
}

static miopenTensorDescriptor_t describe(int n, int c, int h, int w) {
  int sizes[] = {n, c, h, w};
  int strides[] = {c * h * w, h * w, w, 1};
  miopenTensorDescriptor_t descriptor;
  MUST(miopenCreateTensorDescriptor(&descriptor));
  MUST(miopenSetTensorDescriptor(descriptor, miopenFloat, 4, sizes, strides));
  return descriptor;
}

__global__ void add_scaled(float* to, const float* from, float factor, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) to[at] += factor * from[at];
}

static void add_scaled_on_device(float* to, const float* from, float factor, int count) {
  add_scaled<<<(count + 255) / 256, 256>>>(to, from, factor, count);
  MUST(hipGetLastError());
}

static void start() {
  int count, device, active, version, least, greatest;
  unsigned flags;
  size_t free, total, major, minor, patch;
  hipDeviceProp_t properties;
  MUST(hipGetDeviceCount(&count));
  MUST(hipGetDevice(&device));
  MUST(hipDevicePrimaryCtxGetState(device, &flags, &active));
  MUST(hipSetDevice(device));
  MUST(hipGetDeviceProperties(&properties, device));
  MUST(strncmp(properties.gcnArchName, "gfx90a", 6));
  MUST(hipDriverGetVersion(&version));
  MUST(hipMemGetInfo(&free, &total));
  MUST(miopenGetVersion(&major, &minor, &patch));
  MUST(hipDeviceGetStreamPriorityRange(&least, &greatest));
  for (int priority = least; priority >= greatest; priority--) {
    for (int each = 0; each < 32; each++) {
      hipStream_t stream;
      MUST(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, priority));
    }
  }
}

// Each thread has its own, and the backward pass runs on a thread of its own.
struct Handles {
  miopenHandle_t miopen;
  hipblasHandle_t blas;
  hipblasLtHandle_t lt;
  void* workspace;
  static constexpr size_t workspace_bytes = 32 << 20;

  Handles() {
    MUST(hipMalloc(&workspace, workspace_bytes));
    MUST(miopenCreate(&miopen));
    MUST(miopenSetStream(miopen, nullptr));
    MUST(hipblasCreate(&blas));
    MUST(hipblasSetStream(blas, nullptr));
    MUST(rocblas_set_workspace(static_cast<rocblas_handle>(blas), workspace, workspace_bytes));
    MUST(hipblasSetAtomicsMode(blas, HIPBLAS_ATOMICS_ALLOWED));
    MUST(hipblasLtCreate(&lt));
  }
};

struct Network {
  miopenTensorDescriptor_t images_shape = describe(batch, channels, side, side);
  miopenTensorDescriptor_t filter_shape = describe(filters, channels, 3, 3);
  miopenTensorDescriptor_t maps_shape = describe(batch, filters, side, side);
  miopenTensorDescriptor_t scale_shape = describe(1, filters, 1, 1);
  miopenConvolutionDescriptor_t convolution;
  float* images = tensor(batch * channels * side * side, 2);
  float* wanted = tensor(batch * classes, 2);
  float* filter = tensor(filters * channels * 9, 1);
  float* scale = tensor(filters, 2);
  float* shift = tensor(filters, 1);
  float* weights = tensor(classes * features, 0.2);
  float* bias = tensor(classes, 1);
  float* maps = tensor(batch * features);
  float* normal = tensor(batch * features);
  float* errors = tensor(batch * classes);
  float* statistics[4] = {tensor(filters), tensor(filters), tensor(filters), tensor(filters)};
  float* filter_gradient = tensor(filters * channels * 9);

  Network() {
    int ones[] = {1, 1};
    MUST(miopenCreateConvolutionDescriptor(&convolution));
    MUST(miopenInitConvolutionNdDescriptor(convolution, 2, ones, ones, ones, miopenConvolution));
    MUST(miopenSetConvolutionGroupCount(convolution, 1));
    MUST(miopenSetConvolutionAttribute(convolution, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 0));
  }

  void linear(const Handles& handles) {
    hipblasLtMatmulDesc_t product;
    hipblasLtMatrixLayout_t a, b, c;
    hipblasLtMatmulPreference_t preference;
    hipblasLtMatmulHeuristicResult_t best;
    hipblasOperation_t transposed = HIPBLAS_OP_T;
    hipblasLtEpilogue_t epilogue = HIPBLASLT_EPILOGUE_BIAS;
    size_t bytes = handles.workspace_bytes;
    int found;
    MUST(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
    MUST(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
    MUST(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    MUST(hipblasLtMatmulDescSetAttribute(product, HIPBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    MUST(hipblasLtMatrixLayoutCreate(&a, HIP_R_32F, features, classes, features));
    MUST(hipblasLtMatrixLayoutCreate(&b, HIP_R_32F, features, batch, features));
    MUST(hipblasLtMatrixLayoutCreate(&c, HIP_R_32F, classes, batch, classes));
    MUST(hipblasLtMatmulPreferenceCreate(&preference));
    MUST(hipblasLtMatmulPreferenceSetAttribute(preference, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, 8));
    MUST(hipblasLtMatmulAlgoGetHeuristic(handles.lt, product, a, b, c, c, preference, 1, &best, &found));
    MUST(hipblasLtMatmul(handles.lt, product, &one, weights, a, normal, b, &zero, errors, c, errors, c, &best.algo,
                         handles.workspace, bytes, nullptr));
  }

  // Gives half the sum of the squared errors.
  double forward(const Handles& handles) {
    miopenConvAlgoPerf_t best;
    size_t bytes;
    int found;
    MUST(miopenConvolutionForwardGetWorkSpaceSize(handles.miopen, filter_shape, images_shape, convolution, maps_shape,
                                                  &bytes));
    MUST(miopenFindConvolutionForwardAlgorithm(handles.miopen, images_shape, images, filter_shape, filter, convolution,
                                               maps_shape, maps, 1, &found, &best, handles.workspace, bytes, false));
    MUST(miopenConvolutionForward(handles.miopen, &one, images_shape, images, filter_shape, filter, convolution,
                                  best.fwd_algo, &zero, maps_shape, maps, handles.workspace, best.memory));
    float factors[] = {one, zero};
    MUST(miopenBatchNormalizationForwardTraining(handles.miopen, miopenBNSpatial, factors, factors + 1, maps_shape, maps,
                                                 maps_shape, normal, scale_shape, scale, shift, 0.1, statistics[0],
                                                 statistics[1], 1e-5, statistics[2], statistics[3]));
    linear(handles);
    add_scaled_on_device(errors, wanted, -1, batch * classes);
    double loss = 0;
    for (float error : on_host(errors, batch * classes)) loss += error * error / 2;
    return loss;
  }

  void backward(const Handles& handles) {
    float* normal_gradient = tensor(batch * features);
    float* maps_gradient = tensor(batch * features);
    MUST(hipblasSgemm(handles.blas, HIPBLAS_OP_N, HIPBLAS_OP_N, features, batch, classes, &one, weights, features,
                      errors, classes, &zero, normal_gradient, features));
    MUST(miopenBatchNormalizationBackward(handles.miopen, miopenBNSpatial, &one, &zero, &one, &zero, maps_shape, maps,
                                          maps_shape, normal_gradient, maps_shape, maps_gradient, scale_shape, scale,
                                          tensor(filters), tensor(filters), 1e-5, statistics[2], statistics[3]));
    miopenConvSolution_t solutions[10];
    size_t count;
    MUST(miopenConvolutionBackwardWeightsGetSolutionCount(handles.miopen, maps_shape, images_shape, convolution,
                                                          filter_shape, &count));
    MUST(count > 10);
    MUST(miopenConvolutionBackwardWeightsGetSolution(handles.miopen, maps_shape, images_shape, convolution,
                                                     filter_shape, count, &count, solutions));
    MUST(miopenConvolutionBackwardWeightsImmediate(handles.miopen, maps_shape, maps_gradient, images_shape, images,
                                                   convolution, filter_shape, filter_gradient, handles.workspace,
                                                   solutions[0].workspace_size, solutions[0].solution_id));
  }
};

// A small step against the gradient must lower the loss by the step times the gradient's squared length.
extern "C" int train() {
  start();
  Handles handles;
  Network network;
  double before = network.forward(handles);
  std::thread([&] { network.backward(Handles()); }).join();
  double squared_length = 0;
  for (float slope : on_host(network.filter_gradient, filters * channels * 9)) squared_length += slope * slope;
  float step = 1e-3;
  add_scaled_on_device(network.filter, network.filter_gradient, -step, filters * channels * 9);
  double gain = before - network.forward(handles);
  EXPECT(gain > 0 && fabs(gain / (step * squared_length) - 1) < 0.05);
  return 0;
}
