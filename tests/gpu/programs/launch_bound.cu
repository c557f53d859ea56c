#include "harness.cuh"

void enqueue(const Lane& lane) {
  for (int i = 0; i < 60; ++i) spin<<<1, 128, 0, lane.stream>>>(lane.device, 100);  // fault
}

int main(int argc, char** argv) {
  const auto lanes = make_lanes();
  std::vector<cudaGraphExec_t> graphs;
  for (const auto& lane : lanes) graphs.push_back(capture(lane.stream, [&] { enqueue(lane); }));
  settle_on_fastest_cpu();
  return time_loops(argc, argv, 60, [&](bool fixed) {
    for (int i = 0; i < lane_count; ++i)
      fixed ? check(cudaGraphLaunch(graphs[i], lanes[i].stream)) : enqueue(lanes[i]);
    wait_for(lanes);
  });
}
