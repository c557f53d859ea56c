#pragma once

#include <cstdint>
#include <optional>

#include "gpudiag/model/time.hpp"

namespace gpudiag::tracer {

/// Where a thread of this process runs, from the kernel's own sampling. A signal could tell that too, but might
/// interrupt the program's system calls. Many systems allow this only to root.
class RunningAddress {
 public:
  explicit RunningAddress(int thread);
  RunningAddress(const RunningAddress&) = delete;
  RunningAddress& operator=(const RunningAddress&) = delete;
  ~RunningAddress();

  /// The latest address, if the kernel has taken one since this was last called.
  std::optional<std::uintptr_t> latest();

 private:
  std::size_t page_;
  void* ring_ = nullptr;
};

}  // namespace gpudiag::tracer
