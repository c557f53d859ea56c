#pragma once

#include <chrono>
#include <string>

namespace gpudiag {

/// Writes "gpudiag: MESSAGE" to standard error.
void tell(const std::string& message);

/// Says what long work is doing: on a terminal only, and at most once a second.
class Progress {
 public:
  void report(const std::string& message);

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace gpudiag
