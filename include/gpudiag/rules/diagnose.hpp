#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// Runs every rule, and makes the report that answers `question`.
Report diagnose(const Evidence& evidence, Question question, Source source);

/// The timeline, thinned out if it is large, except around these findings' evidence.
Chart chart_of(const Timeline& timeline, const std::vector<Finding>& findings);

/// Every name that can be among a report's metrics.
std::vector<std::string_view> metric_names();

/// The span from the first to the last NVTX range of this name, cut to `from` and `to`, which count from the start
/// of the trace. None if nothing was asked for. Throws InputError if it is empty.
std::optional<Span> find_window(const Timeline& timeline, const std::string& range, std::optional<Time> from,
                                std::optional<Time> to);

}  // namespace gpudiag
