#include "buffers.hpp"

#include <algorithm>
#include <cstdlib>

namespace gpudiag::tracer {

std::uint8_t* Buffers::lend() {
  constexpr std::size_t most = 384;
  const std::lock_guard lock(mutex_);
  if (spare_.empty())
    return all_.size() < most ? all_.emplace_back(static_cast<std::uint8_t*>(std::malloc(size))) : nullptr;
  auto* buffer = spare_.back();
  spare_.pop_back();
  return buffer;
}

void Buffers::take_back(std::uint8_t* buffer) {
  const std::lock_guard lock(mutex_);
  // A profiler that was here first may have lent this one, and its size is then not ours.
  if (std::find(all_.begin(), all_.end(), buffer) != all_.end()) spare_.push_back(buffer);
}

}  // namespace gpudiag::tracer
