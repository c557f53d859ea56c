#pragma once

#include <functional>
#include <string>

#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// The timeline in the Trace Event Format, which Perfetto opens, with an arrow from each launch to its work and the
/// report's findings on a track of their own. Each name passes through `clean`.
std::string render_trace_events(const Timeline& timeline, std::optional<Span> window, const Report& report,
                                const std::function<std::string(std::string_view)>& clean);

bool is_exported_trace(std::string_view head);

}  // namespace gpudiag
