#pragma once

#include <optional>
#include <string>

namespace gpudiag {

/// How many processes compute on the GPU at this PCI address. None if NVML is missing or cannot tell.
/// Like the driver, NVML belongs in a child process.
std::optional<unsigned> compute_processes_on(const std::string& bus_id);
/// "enabled" or "disabled"; empty if NVML cannot tell.
std::string persistence_mode(const std::string& bus_id);

}  // namespace gpudiag
