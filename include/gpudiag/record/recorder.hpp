#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

struct RecordOptions {
  std::vector<std::string> command;
  std::optional<Time> delay, duration, timeout;
  bool output_to_stderr = false;
};

/// Runs the command under the tracer and gives the whole recording, with its addresses resolved.
std::string record(const RecordOptions& options);

}  // namespace gpudiag
