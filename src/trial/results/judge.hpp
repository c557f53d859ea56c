#pragma once

#include <vector>

#include "../changed_runs.hpp"

namespace gpudiag {

/// Compares all that a run gave with what runs without these changes gave. The last of them is the one on trial:
/// if it can alter what is computed, and that could not be checked directly, so is the whole `not_checked`.
Agreement judge_results(const std::vector<ChangedRun>& without, const ChangedRun& with,
                        const std::vector<const Change*>& changes);

/// The most that the losses or outputs of these runs differ.
std::optional<double> scatter_of(const std::vector<ChangedRun>& runs);

}  // namespace gpudiag
