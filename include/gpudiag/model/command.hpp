#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpudiag {

struct CommandRun {
  std::vector<std::string> arguments;
  std::optional<int> exit_status;
  std::optional<int> signal;
  bool timed_out = false;
  bool interrupted = false;  ///< By the user, at the terminal.
  bool stopped = false;      ///< By a time limit that was meant to end it.

  bool failed() const {
    return timed_out || (!interrupted && !stopped && (signal || exit_status.value_or(0) != 0));
  }
};

}  // namespace gpudiag
