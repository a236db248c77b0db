// Kernels that read through the texture unit.
#ifdef __OPENCL_VERSION__
#define IMAGE __read_only image2d_t
__constant sampler_t BILINEAR = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
#define SAMPLE(image, u, v) read_imagef(image, BILINEAR, (float2)(u, v))
#else
#define IMAGE hipTextureObject_t
#define SAMPLE tex2D<float4>
#endif

KERNEL resize(GLOBAL float4* out, IMAGE in, float scale) {
  int x = GLOBAL_ID(0);
  int y = GLOBAL_ID(1);
  out[y * GLOBAL_SIZE(0) + x] = SAMPLE(in, (x + 0.5f) * scale, (y + 0.5f) * scale);
}
