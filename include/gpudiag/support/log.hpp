#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace gpudiag {

/// Writes "gpudiag: MESSAGE" to standard error.
void tell(const std::string& message);
/// The text without the lines that `tell` begins.
std::string without_own_messages(std::string_view text);

/// The same, but only after `be_verbose`: what was loaded, tried and skipped.
void tell_detail(const std::string& message);
void be_verbose();

/// Says what long work is doing: on a terminal only, and at most once a second.
class Progress {
 public:
  void report(const std::string& message);

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace gpudiag
