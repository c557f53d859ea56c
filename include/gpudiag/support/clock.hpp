#pragma once

#include <ctime>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

inline Time clock_now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

inline Time monotonic_now() { return clock_now(CLOCK_MONOTONIC); }

/// Safe in a signal handler.
template <typename Condition>
void poll_until(Time patience, Condition done) {
  const timespec pause{0, Time(200us).count()};
  for (const Time limit = monotonic_now() + patience; !done() && monotonic_now() < limit;)
    nanosleep(&pause, nullptr);
}

}  // namespace gpudiag
