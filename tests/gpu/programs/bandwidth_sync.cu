// The kernels fit side by side, but compete for memory bandwidth, so the prediction can only be an upper bound.
#include "harness.cuh"

__global__ void stream_through(float4* data, std::size_t count) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count / 2; i += stride)
    data[i] = data[i + count / 2];
}

int main(int argc, char** argv) {
  constexpr std::size_t count = (std::size_t{512} << 20) / sizeof(float4);
  int sms = 0;
  check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  const auto lanes = make_lanes();
  std::vector<float4*> buffers(lane_count);
  for (auto& buffer : buffers) check(cudaMalloc(&buffer, count * sizeof(float4)));
  return time_loops(argc, argv, 100, [&](bool fixed) {
    for (int i = 0; i < lane_count; ++i) {
      stream_through<<<sms, 256, 0, lanes[i].stream>>>(buffers[i], count);
      if (!fixed) cudaDeviceSynchronize();  // fault
    }
    wait_for(lanes);
  });
}
