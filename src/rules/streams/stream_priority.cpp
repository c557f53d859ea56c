// The GPU starts the blocks of one kernel before any of a later one, unless that one's stream has a higher
// priority.
#include <algorithm>

#include "gpudiag/analysis/kernels/occupancy.hpp"
#include "gpudiag/analysis/ledger/other_loops.hpp"
#include "gpudiag/analysis/steps/latency.hpp"
#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/rules/check.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::checks::stream_priority {
namespace {

const Advice advice{
    {Framework::pytorch,
     "Give that loop its own torch.cuda.Stream(priority=-1), and run it under torch.cuda.stream()."},
    {Framework::cupy, "Give that loop its own cupy.cuda.Stream(non_blocking=True, priority=-1)."},
    "Create that loop's stream with cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest), where "
    "cudaDeviceGetStreamPriorityRange gives the greatest."};

/// With a priority, a kernel waits only until an SM has room, which is when one of its blocks ends. None if all the
/// blocks start at once, since they then also end together.
std::optional<Time> wait_for_room(const Operation& blocker, const Timeline& timeline) {
  const auto& kernel = timeline.kernels[blocker.kernel];
  const auto& gpu = timeline.devices[timeline.device_of(blocker.stream)];
  if (!runs_in_waves(kernel, gpu)) return std::nullopt;
  return scaled(blocker.length(), gpu.sms / static_cast<double>(kernel.blocks) / 2);
}

std::optional<Finding> judge(const Analysis& analysis, const Loop& loop) {
  constexpr double much = 0.3;
  const auto split = latency_split(analysis, loop);
  // Between two loops of like weight, a priority only moves the wait to the other.
  if (!split || split->blocker == none || fraction(split->queued, split->latency) < much ||
      split->own > split->queued)
    return std::nullopt;
  const auto& timeline = analysis.timeline;
  const auto blocker = timeline.operations[split->blocker], blocked = timeline.operations[split->blocked];
  const auto name = short_kernel_name(timeline.kernel_name(blocker));
  const auto &own = timeline.streams[blocked.stream], &other = timeline.streams[blocker.stream];
  const bool has_priority = own.priority && other.priority && *own.priority < *other.priority;
  const auto room = wait_for_room(blocker, timeline);
  const Time left = room ? std::min(split->queued, scaled(*room, split->waits)) : split->queued;
  const bool helps = !has_priority && own.context == other.context && !is_most(left, split->queued);
  // What is left beside a priority is the wait for one block, which only a long one makes worth a word.
  constexpr Time felt = 500us;
  if (!helps && split->queued < felt) return std::nullopt;
  auto finding =
      make_finding(helps || !has_priority ? Severity::warning : Severity::info,
                   format("A step of \"{}\" takes {}, and up to {}. It waits {} of that behind {}, which another "
                          "thread runs on stream {}.",
                          loop.found.name, duration_text(split->latency), duration_text(split->worst),
                          duration_text(split->queued), name, other.id),
                   helps ? format("{} A step then takes about {}.", advise(advice, audience_of(analysis)),
                                  duration_text(split->latency - split->queued + left))
                   : own.context != other.context
                       ? "A priority holds only within one context. Run both loops in one process, or under MPS."
                       : format("A priority cannot stop a block that has begun, and those of {0} run too long. "
                                "Give {0} more and shorter blocks{1}, "
                                "or keep some SMs free of it, with a smaller grid or a green context.",
                                name, has_priority ? "" : " and this loop a stream of higher priority"));
  finding.headline = format("The loop \"{}\" waits behind another thread's kernels for {} of its latency.",
                            loop.found.name, percent_text(fraction(split->queued, split->latency)));
  finding.loop = loop.found.name;
  finding.weight = split->queued * static_cast<Time::rep>(loop.steps());
  finding.moment = Span{blocker.start, blocked.end};
  if (const Index site = blocked.call != none ? timeline.calls[blocked.call].site : none; site != none)
    finding.sites = {timeline.sites[site]};
  finding.evidence = {{"latency_s", split->latency}, {"waiting_s", split->queued}, {"behind", name}};
  if (helps) {
    finding.saving = Saving{split->queued - left, split->latency, false, true};
    finding.evidence.emplace_back("predicted_latency_s", split->latency - split->queued + left);
  }
  return finding;
}

Outcome look(const Analysis& analysis) {
  std::vector<Finding> found;
  for (const auto& loop : analysis.evidence.loop.empty() ? with_other_loops(analysis, analysis) : analysis.loops) {
    if (auto finding = judge(analysis, loop)) found.push_back(std::move(*finding));
  }
  return found;
}

}  // namespace

Check declare() { return Check("stream-priority", Question::streams).needs({Input::work}).looks(look); }

}  // namespace gpudiag::checks::stream_priority
