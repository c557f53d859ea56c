#include "harness.cuh"

int main(int argc, char** argv) {
  const auto lanes = make_lanes(1);
  return time_loops(argc, argv, 100, [&](bool fixed) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(fixed ? 0 : 5);
    while (std::chrono::steady_clock::now() < until) continue;
    spin<<<4, 128, 0, lanes[0].stream>>>(lanes[0].device, millisecond);  // fault
    wait_for(lanes);
  });
}
