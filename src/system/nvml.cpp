#include "gpudiag/system/nvml.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>

namespace gpudiag {

namespace {

/// The library and the device, which is null if NVML is missing or does not know it.
std::pair<void*, void*> open_device(const std::string& bus_id) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);  // Never unloaded: it has threads of its own.
  if (library == nullptr) return {};
  auto* init = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
  auto* find = reinterpret_cast<int (*)(const char*, void**)>(dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"));
  void* device = nullptr;
  if (init == nullptr || find == nullptr || init() != 0 || find(bus_id.c_str(), &device) != 0) return {};
  return {library, device};
}

}  // namespace

std::string persistence_mode(const std::string& bus_id) {
  const auto [library, device] = open_device(bus_id);
  auto* get = device != nullptr
                  ? reinterpret_cast<int (*)(void*, int*)>(dlsym(library, "nvmlDeviceGetPersistenceMode"))
                  : nullptr;
  int enabled = 0;
  return get == nullptr || get(device, &enabled) != 0 ? "" : enabled != 0 ? "enabled" : "disabled";
}

std::vector<ProcessOnGpu> processes_on(const std::string& bus_id) {
  constexpr std::size_t most_processes = 1024;
  const auto [library, device] = open_device(bus_id);
  std::vector<ProcessOnGpu> processes;
  for (const std::string kind : {"Compute", "Graphics"}) {
    // An entry is a pid and a size, in two 64-bit words. The later versions add a third.
    for (const auto& [suffix, stride] : {std::pair<const char*, std::size_t>("_v3", 3), {"_v2", 3}, {"", 2}}) {
      const auto name = "nvmlDeviceGet" + kind + "RunningProcesses" + suffix;
      auto* list = device != nullptr
                       ? reinterpret_cast<int (*)(void*, unsigned*, void*)>(dlsym(library, name.c_str()))
                       : nullptr;
      std::vector<std::uint64_t> entries(most_processes * 4);
      unsigned count = most_processes;
      if (list == nullptr || list(device, &count, entries.data()) != 0) continue;
      for (std::size_t i = 0; i < std::min<std::size_t>(count, most_processes); ++i) {
        const auto pid = static_cast<int>(entries[i * stride] & 0x7FFFFFFFU);
        const auto bytes = entries[i * stride + 1];
        const auto same = [&](const ProcessOnGpu& other) { return other.pid == pid; };
        if (pid != getpid() && std::none_of(processes.begin(), processes.end(), same))
          processes.push_back({0, pid, "", bytes == UINT64_MAX ? 0 : bytes, kind == "Compute"});
      }
      break;
    }
  }
  return processes;
}

}  // namespace gpudiag
