#pragma once

#include <algorithm>
#include <vector>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// The value below which `share` of `values` lie, or `fallback` if there are none.
template <typename T>
T quantile(std::vector<T> values, double share, T fallback = T{}) {
  if (values.empty()) return fallback;
  const auto rank =
      std::min(values.size() - 1, static_cast<std::size_t>(share * static_cast<double>(values.size())));
  std::nth_element(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(rank), values.end());
  return values[rank];
}

template <typename T>
T median(std::vector<T> values, T fallback = T{}) {
  return quantile(std::move(values), 0.5, fallback);
}

/// The time in which at least one of `spans` is open.
inline Time covered(std::vector<Span> spans) {
  const auto earlier = [](const Span& a, const Span& b) { return a.start < b.start; };
  if (!std::is_sorted(spans.begin(), spans.end(), earlier)) std::sort(spans.begin(), spans.end(), earlier);
  Time total{};
  Time reached = Time::min();
  for (const auto& span : spans) {
    if (span.end <= reached) continue;
    total += span.end - std::max(span.start, reached);
    reached = span.end;
  }
  return total;
}

inline double ratio(std::size_t part, std::size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace gpudiag
