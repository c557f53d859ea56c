#pragma once

#include <vector>

#include "gpudiag/analysis/tuning.hpp"
#include "gpudiag/analysis/workload.hpp"

namespace gpudiag {

/// Consecutive steps of a workload.
struct Phase {
  /// Where a step begins: in time, and in the workload's list of calls.
  struct Bound {
    Time time;
    std::size_t call;
    Time work_end = Time::min();  ///< Of all that its step enqueued.
  };

  const Workload* workload = nullptr;
  std::vector<Bound> bounds;  ///< One for each step, and one for the end.
  Span span;                  ///< From its first call until the last work that it enqueued has ended.
  bool steady = false;        ///< It is a loop. If not, it is all the work of a program without one.
  /// The steps at its ends that were left out for being slow. Those before it end with its own first.
  std::vector<Span> steps_before{}, steps_after{};

  std::size_t steps() const { return bounds.size() - 1; }
};

/// The runs of one loop, in order. There are several where other work interrupts it.
using Runs = std::vector<Phase>;

/// The loops of a workload, longest first, without start-up and warm-up. If there is none, one phase that is not
/// steady. Empty if no call enqueued work.
std::vector<Runs> find_loops(const Timeline& timeline, const Workloads& workloads, const Workload& workload,
                             const Tuning& tuning);

/// All of a workload's work as one step; none if no call enqueued any.
std::optional<Phase> whole_run(const Timeline& timeline, const Workloads& workloads, const Workload& workload);

/// Steps `first` up to `end` of a phase.
Phase part_of(const Phase& phase, std::size_t first, std::size_t end);

/// For each step, from when the work of the steps before it had ended until its own has.
std::vector<Time> step_lengths(const Phase& phase);

/// Visits the operations that the calls of steps `first` up to `end` enqueued.
template <typename Visit>
void for_each_operation(const Phase& phase, std::size_t first, std::size_t end, const Timeline& timeline,
                        const Workloads& workloads, Visit visit) {
  for (auto at = phase.bounds[first].call; at < phase.bounds[end].call; ++at) {
    for (Index i = workloads.first_operation(phase.workload->calls[at]); i != none; i = workloads.next_operation(i))
      visit(timeline.operations[i]);
  }
}

}  // namespace gpudiag
