// A driver with one GPU that runs the probes' kernel on the host. DOUBLE_DRIVER makes it fail instead: with that
// error code, by hanging, by crashing, or with "wrong" results. DOUBLE_DRIVER_CUDA is its CUDA version.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

std::string variable(const char* name, const char* fallback) {
  return std::getenv(name) != nullptr ? std::getenv(name) : fallback;
}
std::string mode() { return variable("DOUBLE_DRIVER", "100"); }

template <typename T>
int give(T* place, T value) {
  *place = value;
  return 0;
}

int copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  constexpr int no_device = 100;
  if (mode() == "hang") pause();
  if (mode() == "crash") std::abort();
  return variable("CUDA_VISIBLE_DEVICES", "0").empty() ? no_device : mode() == "wrong" ? 0 : std::stoi(mode());
}
int cuDriverGetVersion(int* version) { return give(version, std::stoi(variable("DOUBLE_DRIVER_CUDA", "12060"))); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetName(char* name, int, int) { return copy(name, "Double", sizeof "Double"); }
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, std::size_t{1} << 30U); }
int cuDeviceGetAttribute(int* value, int, int) { return give(value, 8); }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuCtxSynchronize() { return 0; }
int cuModuleLoadData() { return 0; }
int cuModuleGetFunction() { return 0; }
int cuStreamCreate() { return 0; }
int cuMemAlloc_v2(void** address, std::size_t bytes) { return give(address, std::malloc(bytes)); }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes) { return copy(to, from, bytes); }

int cuLaunchKernel(void*, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                   void** arguments) {
  constexpr int sum_in_slot = 4;
  auto value = *static_cast<std::uint32_t*>(arguments[1]);
  for (auto left = *static_cast<std::uint32_t*>(arguments[2]); left != 0; --left)
    value = (value * 1664525U + 1013904223U) ^ left;
  (*static_cast<std::uint32_t**>(arguments[0]))[sum_in_slot] += value * blocks + (mode() == "wrong" ? 1 : 0);
  return 0;
}

}  // extern "C"
