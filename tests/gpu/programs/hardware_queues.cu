#include "harness.cuh"

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == "fixed") setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  const auto lanes = make_lanes(24);
  return time_loops(argc, argv, 20, [&](bool /*fixed*/) {
    for (const auto& lane : lanes) {
      for (int i = 0; i < 4; ++i) spin<<<1, 32, 0, lane.stream>>>(lane.device, 2 * millisecond);  // fault
    }
    wait_for(lanes);
  });
}
