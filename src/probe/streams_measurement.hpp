#pragma once

#include "gpudiag/probe/bench.hpp"

namespace gpudiag {

/// Measures one GPU. It repeats less once the monotonic `deadline` has passed.
StreamsMeasurement measure_streams(const Driver& driver, const Device& device, int streams, Time deadline);

}  // namespace gpudiag
