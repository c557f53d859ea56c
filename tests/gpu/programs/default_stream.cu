#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (const auto& lane : lanes) {
      cudaMemsetAsync(lane.device, 0, 512, fixed ? lane.stream : nullptr);  // fault
      spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond);
    }
    wait_for(lanes);
  });
}
