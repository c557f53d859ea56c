#include "harness.cuh"

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == "slow") setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  const auto lanes = make_lanes();
  return time_loops(argc, argv, 60, [&](bool /*fixed*/) {
    for (const auto& lane : lanes) spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond);  // fault
    wait_for(lanes);
  });
}
