#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gpudiag/model/evidence.hpp"
#include "gpudiag/record/recorder.hpp"

namespace gpudiag {

struct BisectOptions {
  std::optional<int> runs;
  std::string profiler;  ///< "nsys", or its path. Empty means gpudiag's own tracer.
  bool in_place = false;
  /// Gets the recording that the report is made from.
  std::function<void(const std::string&)> keep;
};

/// Says how often it may run the command, then runs it untraced and under more and more tracing.
/// Throws InputError if it cannot be repeated, or the profiler cannot be run.
Evidence bisect(const RecordOptions& options, const BisectOptions& bisect);

}  // namespace gpudiag
