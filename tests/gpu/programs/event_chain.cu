#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (const auto& lane : lanes) {
      if (!fixed) cudaStreamWaitEvent(lane.stream, lanes[0].event, 0);  // fault
      spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond);
      cudaEventRecord(lanes[0].event, lane.stream);
    }
    wait_for(lanes);
  });
}
