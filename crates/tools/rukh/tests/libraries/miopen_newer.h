// What MIOpen has gained since the header that Debian 12 can get. A newer header declares all of it itself.
#pragma once
#include <miopen/miopen.h>
#include <miopen/version.h>

#if MIOPEN_VERSION_MAJOR < 3
using Tensor = miopenTensorDescriptor_t;
using miopenProblem_t = struct miopenProblem *;
using miopenSolution_t = struct miopenSolution *;
using miopenFindOptions_t = struct miopenFindOptions *;
using miopenMhaDescriptor_t = struct miopenMhaDescriptor *;
using miopenSeqTensorDescriptor_t = struct miopenSeqTensorDescriptor *;
enum miopenProblemDirection_t { miopenProblemDirectionForward, miopenProblemDirectionBackward };
enum miopenNormMode_t { MIOPEN_ELEMENTWISE_AFFINE, MIOPEN_WEIGHT_BIAS };
enum miopenRNNFWDMode_t { miopenRNNTraining, miopenRNNInference };
enum miopenRNNBaseLayout_t { miopenRNNDataSeqMajorNotPadded = 1, miopenRNNDataBatchMajorPadded = 3 };
enum miopenTensorArgumentId_t {
  miopenTensorConvolutionX = 1,
  miopenTensorConvolutionW,
  miopenTensorConvolutionY,
  miopenTensorActivationX = 37,
  miopenTensorActivationY,
  miopenTensorBias = 43,
};
struct miopenTensorArgument_t {
  miopenTensorArgumentId_t id;
  Tensor *descriptor;
  void *buffer;
};

extern "C" {
int miopenConvolutionBiasActivationForward(miopenHandle_t, const void *, Tensor, const void *, Tensor, const void *,
                                           miopenConvolutionDescriptor_t, miopenConvFwdAlgorithm_t, void *, size_t,
                                           const void *, Tensor, const void *, Tensor, const void *,
                                           miopenActivationDescriptor_t, Tensor, void *);
int miopenCreateConvProblem(miopenProblem_t *, miopenConvolutionDescriptor_t, miopenProblemDirection_t);
int miopenCreateActivationProblem(miopenProblem_t *, miopenActivationDescriptor_t, miopenProblemDirection_t);
int miopenCreateBiasProblem(miopenProblem_t *, miopenProblemDirection_t);
int miopenFuseProblems(miopenProblem_t, miopenProblem_t);
int miopenDestroyProblem(miopenProblem_t);
int miopenSetProblemTensorDescriptor(miopenProblem_t, miopenTensorArgumentId_t, Tensor);
int miopenCreateFindOptions(miopenFindOptions_t *);
int miopenSetFindOptionWorkspaceLimit(miopenFindOptions_t, size_t);
int miopenSetFindOptionPreallocatedTensor(miopenFindOptions_t, miopenTensorArgumentId_t, void *);
int miopenFindSolutions(miopenHandle_t, miopenProblem_t, miopenFindOptions_t, miopenSolution_t *, size_t *, size_t);
int miopenRunSolution(miopenHandle_t, miopenSolution_t, size_t, const miopenTensorArgument_t *, void *, size_t);
int miopenGetSolutionSize(miopenSolution_t, size_t *);
int miopenGetSolutionTime(miopenSolution_t, float *);
int miopenSaveSolution(miopenSolution_t, char *);
int miopenLoadSolution(miopenSolution_t *, const char *, size_t);
int miopenCreateMhaDescriptor(miopenMhaDescriptor_t *);
int miopenLayerNormForward(miopenHandle_t, miopenNormMode_t, Tensor, const void *, Tensor, const void *, Tensor,
                           const void *, float, int32_t, Tensor, void *, Tensor, void *, Tensor, void *);
int miopenGroupNormForward(miopenHandle_t, miopenNormMode_t, Tensor, const void *, Tensor, const void *, Tensor,
                           const void *, uint64_t, float, Tensor, void *, Tensor, void *, Tensor, void *);
int miopenCreateSeqTensorDescriptor(miopenSeqTensorDescriptor_t *);
int miopenSetRNNDataSeqTensorDescriptor(miopenSeqTensorDescriptor_t, miopenDataType_t, miopenRNNBaseLayout_t, int, int,
                                        int, const int *, void *);
int miopenRNNForward(miopenHandle_t, miopenRNNDescriptor_t, miopenRNNFWDMode_t, miopenSeqTensorDescriptor_t,
                     const void *, Tensor, const void *, void *, Tensor, const void *, void *,
                     miopenSeqTensorDescriptor_t, void *, const void *, size_t, void *, size_t, void *, size_t);
}
#endif
