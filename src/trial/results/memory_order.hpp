#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpudiag {

struct Layout {
  std::vector<std::uint64_t> shape, strides;  ///< Strides count elements.

  static Layout by_rows(const std::vector<std::uint64_t>& shape);
  static Layout by_columns(const std::vector<std::uint64_t>& shape);
};

/// Follows an array's values as they lie in memory, and gives the place that each would have by rows.
class MemoryOrder {
 public:
  /// Takes them as they come.
  MemoryOrder() = default;
  /// None unless the elements fill that many values with no gap or overlap. An element may be several values, as a
  /// complex number is.
  static std::optional<MemoryOrder> of(const Layout& layout, std::uint64_t values);

  std::uint64_t next() {
    const auto place = place_;
    for (auto& axis : axes_) {
      place_ += axis.step;
      if (++axis.at < axis.size) break;
      place_ -= axis.size * axis.step;
      axis.at = 0;
    }
    return place;
  }

 private:
  struct Axis {
    std::uint64_t size, step, at = 0;
  };

  std::vector<Axis> axes_{{UINT64_MAX, 1}};  ///< The one that changes fastest comes first.
  std::uint64_t place_ = 0;
};

}  // namespace gpudiag
