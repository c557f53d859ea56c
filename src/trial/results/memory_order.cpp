#include "memory_order.hpp"

#include <algorithm>
#include <map>

namespace gpudiag {

Layout Layout::by_columns(const std::vector<std::uint64_t>& shape) {
  Layout layout{shape, {}};
  std::uint64_t stride = 1;
  for (const auto size : shape) {
    layout.strides.push_back(stride);
    stride *= size;
  }
  return layout;
}

Layout Layout::by_rows(const std::vector<std::uint64_t>& shape) {
  auto strides = by_columns({shape.rbegin(), shape.rend()}).strides;
  std::reverse(strides.begin(), strides.end());
  return {shape, strides};
}

std::optional<MemoryOrder> MemoryOrder::of(const Layout& layout, std::uint64_t values) {
  if (layout.shape.size() != layout.strides.size()) return std::nullopt;
  const auto steps = Layout::by_rows(layout.shape).strides;
  std::multimap<std::uint64_t, Axis> by_stride;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (layout.shape[i] != 1) by_stride.emplace(layout.strides[i], Axis{layout.shape[i], steps[i]});
  }
  std::uint64_t elements = 1;
  for (const auto& [stride, axis] : by_stride) {
    if (stride != elements || axis.size == 0 || axis.size > values / elements) return std::nullopt;
    elements *= axis.size;
  }
  const auto parts = values / elements;
  if (parts * elements != values) return std::nullopt;
  MemoryOrder order;
  order.axes_.clear();
  if (parts > 1) order.axes_.push_back({parts, 1});
  for (const auto& [stride, axis] : by_stride) order.axes_.push_back({axis.size, axis.step * parts});
  return order;
}

}  // namespace gpudiag
