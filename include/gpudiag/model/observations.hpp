#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"
#include "gpudiag/model/usage.hpp"

namespace gpudiag {

/// What NVML, or a Jetson's sysfs, said of one GPU at one moment.
struct GpuReading {
  Time time{};
  int gpu = 0;
  std::string name;
  std::string uuid;
  std::optional<double> load;  ///< The share of time in which any kernel ran.
  std::optional<std::uint64_t> memory;
  std::uint64_t slowdowns = 0;  ///< NVML's reasons for a lower clock.
  bool listed = false;          ///< Whether the processes could be listed.
  std::vector<ProcessOnGpu> processes;
};

struct QuotaSample {
  Time time{};
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
};

/// What was seen from outside the program, with no tracer.
struct Observations {
  std::vector<GpuReading> readings;
  std::vector<QuotaSample> quota;
  bool watching = false;              ///< Of jobs that were already running.
  std::vector<std::int64_t> watched;  ///< The first process of each.
  std::set<std::int64_t> opened_gpu;
  std::set<std::int64_t> hidden;  ///< Processes whose files this user may not see.
};

}  // namespace gpudiag
