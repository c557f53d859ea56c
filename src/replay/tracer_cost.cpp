#include "gpudiag/replay/program.hpp"
#include "gpudiag/support/statistics.hpp"

namespace gpudiag {
namespace {

/// CUPTI's share of a usual call's time. It is host code, like the rest of the call, so the share varies less
/// between machines than the time does. docs/replay.md gives the measurement.
constexpr double launch_share = 0.35;
constexpr double copy_share = 0.35;

}  // namespace

void remove_tracer_cost(const Timeline& timeline, Program& program) {
  std::map<CallKind, std::vector<Time>> costs;
  for (const auto& step : program.steps) {
    if (step.wait == Wait::never) costs[timeline.calls[step.call].kind].push_back(step.cost);
  }
  const Time launch = scaled(median(costs[CallKind::launch]), launch_share);
  const Time copy = scaled(median(costs[CallKind::copy_async]), copy_share);
  for (auto& step : program.steps) {
    const auto& call = timeline.calls[step.call];
    const Time added = call.kind == CallKind::launch || call.kind == CallKind::fill ? launch
                       : is_copy(call.kind)                                         ? copy
                                                                                    : 0ns;
    step.cost -= std::min(step.cost, added);
    step.gap -= std::min(step.gap, Time(call.site_cost_ns));
  }
  // Timing a copy also costs the GPU something, between it and the work before.
  for (auto& edge : program.edges) {
    const Index operation = program.tasks[edge.to].operation;
    if (operation != none && is_copy(timeline.operations[operation].work))
      edge.delay -= scaled(edge.delay, copy_share);
  }
}

}  // namespace gpudiag
