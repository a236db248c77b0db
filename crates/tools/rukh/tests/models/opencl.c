// A kernel samples one image and writes another. Its event's times are in order, and span what the host saw.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#define EXPECT(truth) if (!(truth)) return printf("line %d: not true: %s\n", __LINE__, #truth), 1

enum { SIDE = 16 };
const char *SOURCE =
    "kernel void shift(read_only image2d_t in, write_only image2d_t out, sampler_t given) {"
    "  const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;"
    "  int2 at = (int2)(get_global_id(0), get_global_id(1));"
    "  float between = read_imagef(in, given, convert_float2(at) + (float2)(0.75f, 0.5f)).x;"
    "  write_imagef(out, at, (float4)(between, read_imagef(in, nearest, at - 1).x, get_image_width(in), 1));"
    "}";

double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  EXPECT(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
  // Debian's compiler has no image functions in its header for OpenCL 1.2.
  EXPECT(!clBuildProgram(program, 1, &device, "-cl-std=CL2.0", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "shift", NULL);

  unsigned char bytes[SIDE][SIDE];
  for (int at = 0; at < SIDE * SIDE; at++) bytes[at / SIDE][at % SIDE] = at * 37;
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, SIDE, SIDE};
  cl_mem in = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_R, CL_UNORM_INT8}, &shape, bytes, NULL);
  cl_mem out = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
  cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, NULL);
  EXPECT(!clSetKernelArg(kernel, 0, sizeof in, &in) && !clSetKernelArg(kernel, 1, sizeof out, &out));
  EXPECT(!clSetKernelArg(kernel, 2, sizeof sampler, &sampler));

  size_t origin[3] = {0};
  size_t size[3] = {SIDE, SIDE, 1};
  cl_event event;
  double before = nanoseconds();
  EXPECT(!clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, 0, NULL, &event) && !clFinish(queue));
  double elapsed = nanoseconds() - before;
  cl_ulong times[4];
  for (int step = 0; step < 4; step++)
    EXPECT(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + step, sizeof *times, times + step, NULL));
  EXPECT(times[0] <= times[1] && times[1] <= times[2] && times[2] < times[3] && times[3] - times[0] <= elapsed);

  float texels[SIDE][SIDE][4];
  EXPECT(!clEnqueueReadImage(queue, out, CL_TRUE, origin, size, 0, 0, texels, 0, NULL, NULL));
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++) {
      EXPECT(fabs(255 * texels[y][x][0] - 0.75 * bytes[y][x] - 0.25 * bytes[y][x + (x < SIDE - 1)]) < 1e-3);
      EXPECT(fabs(255 * texels[y][x][1] - (x && y ? bytes[y - 1][x - 1] : 0)) < 1e-3 && texels[y][x][2] == SIDE);
    }
  puts("OpenCL is right");
}
