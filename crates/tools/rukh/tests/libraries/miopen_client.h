// What the clients of MIOpen share.
#pragma once
#include "client.h"
#include <miopen/miopen.h>

miopenHandle_t handle;
float one = 1, zero = 0;

miopenTensorDescriptor_t tensor(std::vector<int> lens, std::vector<int> strides = {},
                                miopenDataType_t type = miopenFloat) {
  miopenTensorDescriptor_t made;
  OK(miopenCreateTensorDescriptor(&made));
  OK(miopenSetTensorDescriptor(made, type, lens.size(), lens.data(), strides.empty() ? nullptr : strides.data()));
  return made;
}

miopenConvolutionDescriptor_t convolution(int pad, int stride, int groups = 1) {
  miopenConvolutionDescriptor_t made;
  OK(miopenCreateConvolutionDescriptor(&made));
  OK(miopenInitConvolutionDescriptor(made, miopenConvolution, 0, pad, 1, stride, 1, 1));
  OK(miopenSetConvolutionGroupCount(made, groups));
  return made;
}
