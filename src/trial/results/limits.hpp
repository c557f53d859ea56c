#pragma once

#include <array>

#include "gpudiag/model/changes.hpp"

namespace gpudiag {

/// Relative. A library may choose another kernel in any run, so even the same results have some room.
inline double tolerance_of(Grade grade, bool in_16_bits) {
  constexpr std::array fine{2e-3, 2e-2, 1e-1}, coarse{1e-2, 8e-2, 1e-1};
  return (in_16_bits ? coarse : fine)[static_cast<std::size_t>(grade)];
}

/// A changed run may differ by this many times as much as unchanged runs do, on top of its tolerance.
inline constexpr double scatters_allowed = 4;
/// Results that unchanged runs agree on less than this say nothing.
inline constexpr double most_scatter = 0.05;
/// Other random numbers do not make a result this many times as large.
inline constexpr double other_size = 3;

}  // namespace gpudiag
