#include "gpudiag/analysis/kernels/occupancy.hpp"

#include <algorithm>

#include "gpudiag/knowledge/gpu_table.hpp"

namespace gpudiag {

std::optional<BlockLimits> block_limits_of(const Kernel& kernel, const Device& device) {
  // For a trace that lacks the GPU's limits: those of most GPUs in the CUDA Programming Guide's table.
  constexpr int large_sm_warps = 64;
  constexpr std::uint64_t large_sm_blocks = 32;
  constexpr std::uint64_t usual_registers = 65536;
  constexpr std::uint64_t usual_shared = 65536;
  constexpr std::uint64_t warp = 32;
  constexpr std::uint64_t register_unit = 256;  // Registers are given to a warp in units of this many.
  if (kernel.blocks == 0 || kernel.threads == 0 || device.sms <= 0 || device.warps_per_sm <= 0) return {};
  const auto limit = [](int given, std::uint64_t usual) {
    return given > 0 ? static_cast<std::uint64_t>(given) : usual;
  };
  const std::uint64_t warps = (kernel.threads + warp - 1) / warp;
  BlockLimits limits{
      limit(device.blocks_per_sm, device.warps_per_sm >= large_sm_warps ? large_sm_blocks : large_sm_blocks / 2),
      limit(device.warps_per_sm, 0) / warps};
  if (kernel.registers > 0) {
    const auto per_warp = (kernel.registers * warp + register_unit - 1) / register_unit * register_unit;
    limits.by_registers = limit(device.registers_per_sm, usual_registers) / per_warp / warps;
  }
  if (kernel.shared > 0) limits.by_shared_memory = limit(device.shared_per_sm, usual_shared) / kernel.shared;
  return limits;
}

bool runs_in_waves(const Kernel& kernel, const Device& device) {
  const auto limits = block_limits_of(kernel, device);
  return limits && kernel.blocks > limits->least() * static_cast<std::uint64_t>(device.sms);
}

Occupancy occupancy_of(const Kernel& kernel, const Device& device) {
  const auto limits = block_limits_of(kernel, device);
  if (!limits) return {};
  const float blocks_per_sm = static_cast<float>(kernel.blocks) / static_cast<float>(device.sms);
  return {std::min(1.0F, blocks_per_sm / static_cast<float>(limits->least())), std::min(1.0F, blocks_per_sm)};
}

Occupancy occupancy_of(const Operation& operation, const Timeline& timeline) {
  if (operation.kernel != none)
    return occupancy_of(timeline.kernels[operation.kernel], timeline.devices[timeline.device_of(operation.stream)]);
  if (operation.work == Work::graph) return {graph_share, 1};
  if (operation.work != Work::fill && operation.work != Work::device_copy) return {};
  // These run like kernels, and from a few megabytes on they take all the memory bandwidth.
  constexpr float saturating_bytes = 4 << 20;
  const float share = std::min(1.0F, static_cast<float>(operation.bytes) / saturating_bytes);
  return {share, share};
}

bool is_integrated(const Device& device) { return is_integrated(architecture_of(device)); }

}  // namespace gpudiag
