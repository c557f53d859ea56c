#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

struct WatchOptions {
  std::optional<int> pid;        ///< None means every process that looks like a GPU job.
  std::optional<Time> duration;  ///< None means until Ctrl-C, or until the process ends.
  /// Gets a recording of the last moments, once a second.
  std::function<void(const std::string&)> show;
};

/// Records jobs that are already running, from outside. Throws InputError if there is no such process.
std::string watch(const WatchOptions& options);

}  // namespace gpudiag
