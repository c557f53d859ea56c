#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// How long a monitor has held each thread of a command up, and when, to within a millisecond.
class TimeHeld {
 public:
  void add(int thread, Time now, Time held) {
    auto& totals = totals_[thread];
    if (totals.empty() || now - totals.back().since >= 1ms)
      totals.push_back({now, totals.empty() ? 0ns : totals.back().held});
    totals.back().held += held;
  }

  Time of(int thread, Span span) const {
    const auto totals = totals_.find(thread);
    return totals != totals_.end() ? until(totals->second, span.end) - until(totals->second, span.start) : 0ns;
  }

  /// Of the thread that was held longest. Others may have been held meanwhile.
  Time longest() const {
    Time most{};
    for (const auto& [thread, totals] : totals_) most = std::max(most, totals.back().held);
    return most;
  }

 private:
  struct Total {
    Time since, held;
  };

  static Time until(const std::vector<Total>& totals, Time moment) {
    const auto next = std::partition_point(totals.begin(), totals.end(),
                                           [&](const Total& total) { return total.since < moment; });
    return next != totals.begin() ? std::prev(next)->held : 0ns;
  }

  std::map<int, std::vector<Total>> totals_;
};

}  // namespace gpudiag
