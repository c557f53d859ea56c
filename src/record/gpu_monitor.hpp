#pragma once

#include <string>

#include "gpudiag/support/files.hpp"

namespace gpudiag {

/// Reads the GPUs a few times a second, in a child process, where NVML can crash or hang.
class GpuMonitor {
 public:
  GpuMonitor();
  GpuMonitor(const GpuMonitor&) = delete;
  GpuMonitor& operator=(const GpuMonitor&) = delete;
  ~GpuMonitor();

  int pid() const { return pid_; }
  /// The whole blocks that have arrived since the last time.
  std::string take();

 private:
  int pid_ = -1;
  Descriptor pipe_;
  std::string arrived_;
};

}  // namespace gpudiag
