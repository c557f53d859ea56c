#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  std::vector<cudaGraphExec_t> graphs;
  for (const auto& lane : lanes) {
    graphs.push_back(capture(lane.stream, [&] {
      for (int i = 0; i < 5; ++i) spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond / 5);
    }));
  }
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (int i = 0; i < lane_count; ++i) {
      cudaGraphLaunch(graphs[i], lanes[i].stream);
      if (!fixed) cudaStreamSynchronize(lanes[i].stream);  // fault
    }
    wait_for(lanes);
  });
}
