#pragma once

// What the planted programs share. Each takes a list of "slow" and "fixed", runs its loop that way for each, and
// prints the time. A line that gpudiag should name ends in the comment "fault".
#include <cuda_runtime.h>
#include <sched.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int lane_count = 4;
constexpr int millisecond = 400000;  // Rounds of `spin` that take about that long.
constexpr std::size_t buffer_bytes = 64 << 10;

__global__ void spin(float* data, int rounds) {
  float value = data[threadIdx.x];
  for (int i = 0; i < rounds; ++i) value = value * 0.999F + 0.001F;
  data[threadIdx.x] = value;
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

/// A stream with its own buffers.
struct Lane {
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  float* device = nullptr;
  float* pinned = nullptr;
};

inline std::vector<Lane> make_lanes(int count = lane_count, unsigned flags = cudaStreamDefault) {
  std::vector<Lane> lanes(count);
  for (auto& lane : lanes) {
    check(cudaStreamCreateWithFlags(&lane.stream, flags));
    check(cudaEventCreateWithFlags(&lane.event, cudaEventDisableTiming));
    check(cudaMalloc(&lane.device, buffer_bytes));
    check(cudaMallocHost(&lane.pinned, buffer_bytes));
  }
  spin<<<1, 32>>>(lanes[0].device, 1);  // Loads the module.
  check(cudaDeviceSynchronize());
  return lanes;
}

inline void wait_for(const std::vector<Lane>& lanes) {
  for (const auto& lane : lanes) check(cudaStreamSynchronize(lane.stream));
}

template <typename Enqueue>
cudaGraphExec_t capture(cudaStream_t stream, Enqueue enqueue) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  enqueue();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

/// On a shared host some CPUs run at half speed, which would swamp what a host-limited loop measures.
inline void settle_on_fastest_cpu() {
  static const cpu_set_t allowed = [] {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    return set;
  }();
  cpu_set_t best = allowed;
  auto shortest = std::chrono::steady_clock::duration::max();
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 10000; ++i) std::snprintf(nullptr, 0, "%f", i * 0.5);
    const auto taken = std::chrono::steady_clock::now() - start;
    if (taken < shortest) best = one;
    shortest = std::min(shortest, taken);
  }
  sched_setaffinity(0, sizeof best, &best);
}

template <typename Step>
int time_loops(int argc, char** argv, int steps, Step step) {
  for (const auto& variant : std::vector<std::string>(argv + 1, argv + argc)) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < steps; ++i) step(variant == "fixed");
    check(cudaDeviceSynchronize());
    check(cudaGetLastError());
    std::printf("%s %f\n", variant.c_str(),
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return 0;
}
