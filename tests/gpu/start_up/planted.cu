// A library with enough code that compiling its PTX takes a second or two.
#include <cuda_runtime.h>

#include <utility>

template <int Variant>
__global__ void mix(float* data) {
  float value = data[threadIdx.x];
#pragma unroll
  for (int i = 0; i < 120; ++i) value = sinf(value * static_cast<float>(Variant + i)) + value;
  data[threadIdx.x] = value;
}

template <int... Variants>
void launch_all(float* data, std::integer_sequence<int, Variants...> /*variants*/) {
  (mix<Variants><<<1, 32>>>(data), ...);
}

extern "C" int planted_run() {
  float* data = nullptr;
  cudaMalloc(&data, 32 * sizeof(float));
  launch_all(data, std::make_integer_sequence<int, 1>());
  return cudaDeviceSynchronize();
}
