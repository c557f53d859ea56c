#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  std::vector<float> pageable(buffer_bytes / sizeof(float));
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (const auto& lane : lanes) {
      float* result = fixed ? lane.pinned : pageable.data();
      spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond);
      cudaMemcpyAsync(result, lane.device, buffer_bytes, cudaMemcpyDeviceToHost, lane.stream);  // fault
    }
    wait_for(lanes);
  });
}
