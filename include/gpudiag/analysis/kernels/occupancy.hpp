#pragma once

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

/// How much of a GPU a kernel takes. Both are 1 where the launch's shape or the GPU's limits are not known.
struct Occupancy {
  float share = 1;      ///< Of the blocks that all SMs can hold.
  float footprint = 1;  ///< Of the SMs that hold at least one of its blocks.
};

/// The most that a graph takes. Other work always gets in between its nodes.
inline constexpr float graph_share = 0.99F;

/// How many of a kernel's blocks an SM could hold, by each of its resources alone.
struct BlockLimits {
  std::uint64_t by_sm = 0, by_warps = 0;
  std::uint64_t by_registers = UINT32_MAX, by_shared_memory = UINT32_MAX;

  std::uint64_t least() const {
    return std::max<std::uint64_t>(1, std::min({by_sm, by_warps, by_registers, by_shared_memory}));
  }
};
/// None where the launch's shape or the GPU's limits are not known.
std::optional<BlockLimits> block_limits_of(const Kernel& kernel, const Device& device);

/// Whether some blocks wait for others to end, so that room comes free while the kernel runs.
bool runs_in_waves(const Kernel& kernel, const Device& device);

Occupancy occupancy_of(const Kernel& kernel, const Device& device);
Occupancy occupancy_of(const Operation& operation, const Timeline& timeline);

/// A Jetson's GPU, which shares the system's memory.
bool is_integrated(const Device& device);

}  // namespace gpudiag
