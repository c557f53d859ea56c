#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes(1);
  const auto& lane = lanes[0];
  settle_on_fastest_cpu();
  return time_loops(argc, argv, 60, [&](bool fixed) {
    const std::size_t bytes = fixed ? buffer_bytes : 256;
    for (std::size_t at = 0; at < buffer_bytes / sizeof(float); at += bytes / sizeof(float)) {
      cudaMemcpyAsync(lane.device + at, lane.pinned + at, bytes, cudaMemcpyHostToDevice, lane.stream);  // fault
    }
    spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond / 2);
    wait_for(lanes);
  });
}
