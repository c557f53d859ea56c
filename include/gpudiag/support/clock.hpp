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

}  // namespace gpudiag
