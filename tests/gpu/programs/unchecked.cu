// Calls whose status nobody checks, beside some that fail on purpose.
#include "harness.cuh"

int main(int argc, char** argv) {
  constexpr std::size_t width = 128, height = 128, row_bytes = width * sizeof(float);
  const auto lanes = make_lanes(1);
  const auto& lane = lanes[0];
  return time_loops(argc, argv, 60, [&](bool fixed) {
    const auto pitch = fixed ? row_bytes : width;
    cudaMemcpy2DAsync(lane.device, row_bytes, lane.pinned, pitch, row_bytes, height, cudaMemcpyDefault);  // fault
    cudaSetDevice(fixed ? 0 : 99);
    spin<<<1, 128>>>(lane.device, millisecond);
    cudaEventRecord(lane.event);
    while (cudaEventQuery(lane.event) == cudaErrorNotReady) continue;
    cudaHostUnregister(&argc);
    cudaGetLastError();
  });
}
