#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

struct RecordOptions {
  std::vector<std::string> command;
  std::optional<Time> delay, duration, timeout;
  std::map<std::string, std::string> environment;
  Time sample_period = 50ms;
  bool output_to_stderr = false;
  bool timeout_is_normal = false;
};

/// Runs the command under the tracer and gives the whole recording, with its addresses resolved.
std::string record(const RecordOptions& options);

}  // namespace gpudiag
