// Programs that look like a fault and are none. The one argument names the program.
#include <functional>
#include <map>
#include <thread>

#include "harness.cuh"

__global__ void consume(const float* input, float* output, int rounds) {
  float value = input[threadIdx.x];
  for (int i = 0; i < rounds; ++i) value = value * 0.998F + 0.002F;
  output[threadIdx.x] = value;
}

/// The streams do not overlap, because each kernel fills the GPU.
void full_gpu() {
  const auto lanes = make_lanes();
  for (int step = 0; step < 12; ++step) {
    for (const auto& lane : lanes) spin<<<8192, 256, 0, lane.stream>>>(lane.device, millisecond / 16);
    wait_for(lanes);
  }
}

/// The streams do not overlap, because their pinned copies fill the link.
void full_link() {
  constexpr std::size_t bytes = 32 << 20;
  const auto lanes = make_lanes();
  void* host = nullptr;
  void* device = nullptr;
  check(cudaMallocHost(&host, bytes));
  check(cudaMalloc(&device, bytes));
  for (int step = 0; step < 30; ++step) {
    for (const auto& lane : lanes) {
      cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, lane.stream);
      spin<<<4, 128, 0, lane.stream>>>(lane.device, millisecond / 20);
    }
    wait_for(lanes);
  }
}

/// Launches are slow, because the queue behind a busy GPU is full.
void full_queue() {
  const auto lanes = make_lanes(1);
  for (int i = 0; i < 4000; ++i) spin<<<4, 128, 0, lanes[0].stream>>>(lanes[0].device, millisecond / 12);
}

/// Every launch is followed by a sync, but each thread waits only for its own stream.
void threads() {
  std::vector<std::thread> workers;
  for (const auto& lane : make_lanes()) {
    workers.emplace_back([lane] {
      for (int i = 0; i < 100; ++i) {
        spin<<<4, 128, 0, lane.stream>>>(lane.device, 2 * millisecond);
        cudaStreamSynchronize(lane.stream);
      }
    });
  }
  for (auto& worker : workers) worker.join();
}

/// The default stream is used, but the others are non-blocking.
void non_blocking() {
  const auto lanes = make_lanes(lane_count, cudaStreamNonBlocking);
  for (int step = 0; step < 60; ++step) {
    for (const auto& lane : lanes) {
      spin<<<4, 128, 0, lane.stream>>>(lane.device, 2 * millisecond);
      cudaEventRecord(lane.event, nullptr);
    }
    wait_for(lanes);
  }
}

/// One stream waits for another, but it reads what that one wrote.
void producer_consumer() {
  const auto lanes = make_lanes(2);
  for (int step = 0; step < 60; ++step) {
    spin<<<4, 128, 0, lanes[0].stream>>>(lanes[0].device, millisecond);
    cudaEventRecord(lanes[0].event, lanes[0].stream);
    cudaStreamWaitEvent(lanes[1].stream, lanes[0].event, 0);
    consume<<<4, 128, 0, lanes[1].stream>>>(lanes[0].device, lanes[1].device, millisecond);
    cudaEventRecord(lanes[1].event, lanes[1].stream);
    cudaStreamWaitEvent(lanes[0].stream, lanes[1].event, 0);
  }
}

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> programs{
      {"full_gpu", full_gpu}, {"full_link", full_link},       {"full_queue", full_queue},
      {"threads", threads},   {"non_blocking", non_blocking}, {"producer_consumer", producer_consumer}};
  if (argc != 2 || programs.count(argv[1]) == 0) return 2;
  programs.at(argv[1])();
  check(cudaDeviceSynchronize());
  check(cudaGetLastError());
  return 0;
}
