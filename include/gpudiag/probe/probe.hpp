#pragma once

#include <optional>
#include <vector>

#include "gpudiag/model/evidence.hpp"

namespace gpudiag {

struct ProbeOptions {
  std::vector<int> devices;  ///< Empty means all.
  bool force = false;        ///< Use a GPU even if others compute on it.
  int streams = 4;
  std::optional<Time> timeout;
};

/// Measures how well streams and copies overlap on this machine. A driver's failure is part of the evidence.
/// Throws InputError for a device that does not exist.
Evidence probe_streams(const ProbeOptions& options);

}  // namespace gpudiag
