#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (const auto& lane : lanes) {
      float* scratch = lane.device;
      if (!fixed) cudaMalloc(&scratch, buffer_bytes);
      spin<<<4, 128, 0, lane.stream>>>(scratch, millisecond);
      if (!fixed) cudaFree(scratch);  // fault
    }
    wait_for(lanes);
  });
}
