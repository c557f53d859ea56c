// NVML, answering from the file that DOUBLE_NVML names. Each line is a GPU: its load in percent, its reasons for a
// lower clock, and then the pid and load of each process on it. A load of -1 is not supported.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace {

constexpr int not_supported = 3;
using Device = std::intptr_t;  // Its line, counted from 1.

std::vector<std::vector<int>> gpus() {
  std::vector<std::vector<int>> lines;
  std::ifstream file(std::getenv("DOUBLE_NVML") != nullptr ? std::getenv("DOUBLE_NVML") : "");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<int>(words), std::istream_iterator<int>());
  }
  return lines;
}

template <typename Entry, typename Make>
int list(Device device, Entry* entries, unsigned* count, Make make) {
  const auto gpu = gpus().at(device - 1);
  *count = 0;
  for (std::size_t i = 2; i + 1 < gpu.size(); i += 2)
    entries[(*count)++] = make(static_cast<std::uint64_t>(gpu[i]), static_cast<std::uint64_t>(gpu[i + 1]));
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return gpus().empty() ? not_supported : 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(gpus().size());
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  *device = index + 1;
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Device* device) {
  return nvmlDeviceGetHandleByIndex_v2(id[6] - '0', device);
}

int nvmlDeviceGetUUID(Device device, char* uuid, unsigned size) {
  return std::snprintf(uuid, size, "GPU-%08x-0000-0000-0000-000000000000", static_cast<unsigned>(device)) > 0 ? 0
                                                                                                              : 1;
}

int nvmlDeviceGetUtilizationRates(Device device, int* rates) {
  return (rates[0] = gpus().at(device - 1)[0]) < 0 ? not_supported : 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, std::uint64_t* reasons) {
  *reasons = static_cast<std::uint64_t>(gpus().at(device - 1)[1]);
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, std::array<std::uint64_t, 3>* entries) {
  return list(device, entries, count, [](auto pid, auto) {
    return std::array<std::uint64_t, 3>{pid, 1U << 30U, 0};
  });
}

int nvmlDeviceGetProcessUtilization(Device device, std::array<std::uint64_t, 4>* samples, unsigned* count) {
  return list(device, samples, count, [](auto pid, auto load) {
    return std::array<std::uint64_t, 4>{pid, 0, load, 0};
  });
}

}  // extern "C"
