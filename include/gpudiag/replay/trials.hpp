#pragma once

#include <vector>

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

/// An autotuner's search: kernels that were timed one by one, of which most never ran again.
struct Trials {
  std::vector<Span> spans;  ///< Empty if there was no search.
  std::size_t dropped_kernels = 0;
};

Trials find_trials(const Timeline& timeline);

}  // namespace gpudiag
