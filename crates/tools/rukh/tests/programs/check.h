// For a function that returns 0 on success.
#pragma once
#include <hip/hip_runtime.h>
#include <cstdio>
#define OK(call) if (hipError_t e = (call)) return printf("%s: %s\n", #call, hipGetErrorName(e)), 1
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1
