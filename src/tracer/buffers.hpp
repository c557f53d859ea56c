#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

namespace gpudiag::tracer {

/// The buffers that CUPTI writes its records into. They are used again, and never freed.
class Buffers {
 public:
  static constexpr std::size_t size = std::size_t{256} << 10U;

  /// Null if too many are in use. CUPTI then counts the records that it drops.
  std::uint8_t* lend();
  void take_back(std::uint8_t* buffer);

 private:
  std::mutex mutex_;
  std::vector<std::uint8_t*> spare_;
  std::vector<std::uint8_t*> all_;
};

}  // namespace gpudiag::tracer
