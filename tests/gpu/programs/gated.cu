// `gated kernels|launches PERCENT` runs a loop that the GPU or the host limits, with that much of its usual work.
#include "harness.cuh"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const bool launches = std::string(argv[1]) == "launches";
  const int percent = std::atoi(argv[2]);
  const auto lanes = make_lanes(1);
  const auto& lane = lanes[0];
  for (int step = 0; step < 100; ++step) {
    check(cudaMemcpyAsync(lane.device, lane.pinned, buffer_bytes, cudaMemcpyHostToDevice, lane.stream));
    for (int i = 0; i < (launches ? percent : 1); ++i)
      spin<<<1, 128, 0, lane.stream>>>(lane.device, launches ? 100 : millisecond / 100 * percent);
    wait_for(lanes);
  }
  return 0;
}
