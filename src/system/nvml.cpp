#include "gpudiag/system/nvml.hpp"

#include <dlfcn.h>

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

std::optional<unsigned> compute_processes_on(const std::string& bus_id) {
  constexpr int insufficient_size = 7;
  const auto [library, device] = open_device(bus_id);
  if (device == nullptr) return std::nullopt;
  // The versions differ in the size of an entry. Asked for no entries, each gives just their number.
  for (const char* name : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2",
                           "nvmlDeviceGetComputeRunningProcesses"}) {
    auto* list = reinterpret_cast<int (*)(void*, unsigned*, void*)>(dlsym(library, name));
    unsigned count = 0;
    const int result = list != nullptr ? list(device, &count, nullptr) : -1;
    if (result == 0 || result == insufficient_size) return count;
  }
  return std::nullopt;
}

}  // namespace gpudiag
