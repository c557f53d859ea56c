// Four cameras, each with its own stream, which should be processed side by side. One line prevents that.
#include <cuda_runtime.h>

#include <array>
#include <cstdio>

constexpr int cameras = 4;
constexpr int frames = 50;
constexpr int pixels = 256;

__global__ void denoise(float* image) {
  float value = image[threadIdx.x];
  for (int i = 0; i < 400000; ++i) value = value * 0.999F + 0.001F;
  image[threadIdx.x] = value;
}

struct Camera {
  cudaStream_t stream;
  cudaEvent_t done;
  float* image;
};

void process_frame(const Camera& camera) {
  denoise<<<1, pixels, 0, camera.stream>>>(camera.image);
  cudaEventRecord(camera.done);  // The stream was left out, so this goes to the default stream.
}

int main() {
  std::array<Camera, cameras> all{};
  for (auto& camera : all) {
    cudaStreamCreate(&camera.stream);
    cudaEventCreate(&camera.done);
    cudaMalloc(&camera.image, pixels * sizeof(float));
    cudaMemset(camera.image, 0, pixels * sizeof(float));
  }
  for (int frame = 0; frame < frames; ++frame) {
    for (const auto& camera : all) process_frame(camera);
    for (const auto& camera : all) cudaStreamSynchronize(camera.stream);
  }
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
  return status == cudaSuccess ? 0 : 1;
}
