#include "gpudiag/analysis/host/tracer_cost.hpp"

#include <algorithm>

#include "gpudiag/support/statistics.hpp"

namespace gpudiag {
namespace {

constexpr Time short_gap = 100us;
/// A call that took longer than this many usual ones was doing something else.
constexpr int longest_usual_call = 3;
/// One push or pop of an NVTX range, with its clock reading and its share of the flush. Between edges that follow
/// each other about this closely, nothing else ran.
constexpr Time range_edge = 120ns;
/// Untraced, a graph's launch costs about two kernel launches and this for each node. CUPTI prepares every node.
constexpr Time untraced_node = 20ns;

Time usual_length(const EventTable<Call>& calls, CallKind kind) {
  constexpr std::size_t most_looked_at = 100'000;
  std::vector<Time> lengths;
  // An odd stride does not fall in step with a loop of calls in pairs.
  for (std::size_t i = 0; i < calls.size(); i += calls.size() / most_looked_at | 1U) {
    if (calls[i].kind == kind) lengths.push_back(calls[i].length());
  }
  return median(std::move(lengths));
}

}  // namespace

TracerCost::TracerCost(const Evidence& evidence, const Workloads& workloads)
    : timeline_(evidence.timeline), workloads_(workloads), traced_(evidence.capture.own_tracer) {
  if (!traced_) return;
  if (const auto& measured = evidence.capture.calibration) {
    constexpr double most = 0.75;
    copy_share_ = launch_share_ = std::clamp(1 - measured->untraced.launch / measured->traced.launch, 0.0, most);
    gap_share_ = std::clamp(1 - measured->untraced.between / measured->traced.between, 0.0, most);
    between_nodes_ = scaled(1ns, std::clamp(measured->untraced.node - measured->kernel, 0.0, 1e4));
  }
  const bool has_paused = std::any_of(timeline_.slices.begin(), timeline_.slices.end(),
                                      [](const Slice& slice) { return slice.slows_its_step(); });
  for (const auto& set_up : timeline_.set_ups) {
    if (set_up.kind == SetUp::Kind::tracer && has_paused) pauses_.push_back(set_up);
  }
  usual_launch_ = usual_length(timeline_.calls, CallKind::launch);
  usual_copy_ = usual_length(timeline_.calls, CallKind::copy_async);
  for (const auto& range : timeline_.slices) {
    if (range.is_range()) range_edges_.insert(range_edges_.end(), {range.start, range.end});
  }
  std::sort(range_edges_.begin(), range_edges_.end());
  cost_of_edges_.assign(1, 0ns);
  for (std::size_t i = 0; i < range_edges_.size(); ++i) {
    const Time since = i > 0 ? range_edges_[i] - range_edges_[i - 1] : Time::max();
    cost_of_edges_.push_back(cost_of_edges_.back() +
                             (since < longest_usual_call * range_edge ? since : range_edge));
  }
}

Time TracerCost::in_call(Index call, Time busy) const {
  const auto kind = traced_ ? timeline_.calls[call].kind : CallKind::other;
  if (kind == CallKind::launch || kind == CallKind::fill)
    return scaled(std::min(busy, longest_usual_call * usual_launch_), launch_share_);
  if (is_copy(kind)) return scaled(std::min(busy, longest_usual_call * usual_copy_), copy_share_);
  if (kind != CallKind::graph_launch) return 0ns;
  constexpr Time slowest_launch = 5us;
  const auto nodes = static_cast<std::int64_t>(workloads_.count_operations(call));
  const Time untraced = 2 * std::max(usual_launch_, slowest_launch) + nodes * untraced_node;
  return std::max<Time>(0ns, busy - untraced);
}

Time TracerCost::before(const Call& call, Time gap) const {
  if (!traced_) return 0ns;
  Time cost(call.site_cost_ns);
  if (gap >= short_gap) {
    for (const Span pause : pauses_) cost += pause.overlap({call.start - gap, call.start});
  }
  if (!range_edges_.empty()) {
    const auto last = std::lower_bound(range_edges_.begin(), range_edges_.end(), call.start);
    const auto first = std::lower_bound(range_edges_.begin(), last, call.start - gap);
    cost += cost_of_edges_[last - range_edges_.begin()] - cost_of_edges_[first - range_edges_.begin()];
    // In a flood of ranges, the pauses are the tracer's too, as its log grows.
    if (constexpr std::ptrdiff_t flood = 1000; last - first > flood && 4 * cost > gap) return gap;
  }
  cost = std::min(cost, gap);
  return gap - cost < short_gap ? cost + scaled(gap - cost, gap_share_) : cost;
}

Time TracerCost::before_copy(Time delay) const { return traced_ ? scaled(delay, copy_share_) : 0ns; }

}  // namespace gpudiag
