#pragma once

#include <string>
#include <vector>

#include "gpudiag/probe/bench.hpp"
#include "gpudiag/probe/probe.hpp"

namespace gpudiag {

/// What one fresh process measured. Each stage's time is in `first_run`.
struct WarmupProcess {
  std::vector<ProbeStage> stages;
  Device device;
  int cuda_version = 0;
};

/// Starts CUDA in this process, timing each step. It must be the first use of the driver here.
WarmupProcess time_start_up(const ProbeOptions& options);

/// The first call of cuBLAS and of cuDNN, for those that are installed. A context must be current.
void time_libraries(const Driver& driver, std::vector<ProbeStage>& stages);

/// Times the first call of `action`, then the median of a few more. It gives false for a wrong result.
/// Throws DriverError if a later result is wrong too.
ProbeStage time_stage(const std::string& name, const std::function<bool()>& action);

}  // namespace gpudiag
