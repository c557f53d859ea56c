#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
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

inline double mean(const std::vector<double>& values) {
  return values.empty() ? 0
                        : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Of the mean.
inline double standard_error(const std::vector<double>& values) {
  const double middle = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - middle) * (value - middle);
  return values.size() < 2 ? 0 : std::sqrt(squares / static_cast<double>(values.size() * (values.size() - 1)));
}

/// The time in which at least one span is open. They must come in order of their start.
class Cover {
 public:
  void add(Span span) {
    total_ += span.overlap({reached_, Time::max()});
    reached_ = std::max(reached_, span.end);
  }
  Time total() const { return total_; }

 private:
  Time total_{};
  Time reached_ = Time::min();
};

/// The time in which at least one of `spans` is open.
inline Time covered(std::vector<Span> spans) {
  const auto earlier = [](const Span& a, const Span& b) { return a.start < b.start; };
  if (!std::is_sorted(spans.begin(), spans.end(), earlier)) std::sort(spans.begin(), spans.end(), earlier);
  Cover cover;
  for (const auto& span : spans) cover.add(span);
  return cover.total();
}

inline double ratio(std::size_t part, std::size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace gpudiag
