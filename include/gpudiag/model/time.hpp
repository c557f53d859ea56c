#pragma once

#include <chrono>
#include <cstdint>

namespace gpudiag {

/// A length of time, or a moment counted from its source's own origin.
using Time = std::chrono::duration<std::int64_t, std::nano>;
using namespace std::chrono_literals;

inline double seconds(Time time) { return std::chrono::duration<double>(time).count(); }
inline Time from_seconds(double value) { return std::chrono::round<Time>(std::chrono::duration<double>(value)); }
inline double fraction(Time part, Time whole) {
  return whole > 0ns ? static_cast<double>(part.count()) / static_cast<double>(whole.count()) : 0;
}
inline Time scaled(Time time, double factor) {
  return Time{static_cast<std::int64_t>(static_cast<double>(time.count()) * factor)};
}

struct Span {
  Time start{};
  Time end{};

  Time length() const { return end - start; }
  bool contains(Time moment) const { return start <= moment && moment <= end; }
  Time overlap(Span other) const {
    const Time shared = (end < other.end ? end : other.end) - (start > other.start ? start : other.start);
    return shared > 0ns ? shared : 0ns;
  }
};

}  // namespace gpudiag
