#include "gpudiag/replay/program.hpp"

#include <algorithm>
#include <limits>

#include "building.hpp"
#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/knowledge/names.hpp"
#include "gpudiag/support/statistics.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

enum EngineOfDevice : Index { sms, uploads, downloads, peer_copies, host_copies, engines_per_device };

Index engine_of(const Operation& operation, const Timeline& timeline) {
  const Index engine = operation.work == Work::upload      ? uploads
                       : operation.work == Work::download  ? downloads
                       : operation.work == Work::peer_copy ? peer_copies
                       : operation.work == Work::host_copy ? host_copies
                                                           : sms;
  return timeline.device_of(operation.stream) * engines_per_device + engine;
}

bool is_on_the_sms(const Task& task) { return task.engine % engines_per_device == sms; }

Task task_of(Index first, const Timeline& timeline) {
  const auto& operation = timeline.operations[first];
  return {none, first, operation.stream, engine_of(operation, timeline), occupancy_of(operation, timeline),
          {},   {},    operation};
}

/// The nodes of a graph become one task: their order among themselves is not in the trace.
void add_rest_of_graph(Task& task, const Timeline& timeline, const Workloads& workloads) {
  if (workloads.next_operation(task.operation) == none) return;
  double share_time = 0;
  double footprint_time = 0;
  for (Index i = task.operation; i != none; i = workloads.next_operation(i)) {
    const auto node = task_of(i, timeline);
    task.recorded.end = std::max(task.recorded.end, node.recorded.end);
    if (!is_compute(timeline.operations[i].work)) continue;
    task.engine = node.engine;
    share_time += node.occupancy.share * seconds(node.recorded.length());
    footprint_time += node.occupancy.footprint * seconds(node.recorded.length());
  }
  const auto mean = [&](double sum) {
    return static_cast<float>(std::min(sum / seconds(task.recorded.length()), 1.0));
  };
  if (share_time > 0) task.occupancy = {std::min(mean(share_time), graph_share), mean(footprint_time)};
}

void add_earlier_work(const Timeline& timeline, const Phase& phase, Program& program) {
  const Index first_call = phase.workload->calls[phase.bounds[0].call];
  for (const Index i : phase.workload->operations) {
    const auto& operation = timeline.operations[i];
    if (operation.start >= phase.span.end) break;
    // A kernel's own length already includes the migrations of unified memory that it waited for.
    const bool foreign = operation.call == none ? is_compute(operation.work) : operation.call < first_call;
    if (foreign && operation.end > phase.span.start) program.tasks.push_back(task_of(i, timeline));
  }
}

/// In some traces kernels seem to start before they were launched.
Time gpu_clock_lag(const Timeline& timeline, const Program& program) {
  // Not the very earliest, which may be one bad record.
  constexpr double earliest_few = 0.01;
  std::vector<Time> delays;
  for (const auto& task : program.tasks) {
    if (task.action != none)
      delays.push_back(task.recorded.start - timeline.calls[program.actions[task.action].call].start);
  }
  return std::max<Time>(0ns, -quantile(delays, earliest_few));
}

/// Contexts take turns on a GPU, so each kernel then has all of it.
void mark_time_slicing(const Timeline& timeline, Program& program) {
  // Green contexts share the SMs out, and run side by side.
  for (StringId name = 0; name < timeline.strings.size(); ++name) {
    if (is(Known::green_context_call, timeline.strings[name])) return;
  }
  std::map<Index, std::map<Index, Time>> use;
  for (const auto& task : program.tasks) {
    if (is_on_the_sms(task)) use[task.engine][timeline.streams[task.stream].context] += task.recorded.length();
  }
  for (const auto& [engine, contexts] : use) {
    const auto active = [&](const auto& context) {
      return fraction(context.second, program.recorded) >= warning_share;
    };
    if (std::count_if(contexts.begin(), contexts.end(), active) < 2) continue;
    program.time_sliced = true;
    for (auto& task : program.tasks) {
      if (task.engine == engine) task.occupancy.share = 1;
    }
  }
}

/// A priority holds only within one context, and cannot stop a block that has begun.
void mark_precedence(const Timeline& timeline, Program& program) {
  const auto priority_of = [&](const Task& task) { return timeline.streams[task.stream].priority.value_or(0); };
  int least_urgent = std::numeric_limits<int>::min();
  for (const auto& task : program.tasks) {
    if (is_on_the_sms(task)) least_urgent = std::max(least_urgent, priority_of(task));
  }
  const auto is_urgent = [&](const Task& task) { return is_on_the_sms(task) && priority_of(task) < least_urgent; };
  if (program.time_sliced || std::none_of(program.tasks.begin(), program.tasks.end(), is_urgent)) return;
  for (auto& task : program.tasks) {
    const Index kernel = timeline.operations[task.operation].kernel;
    if (is_urgent(task)) {
      task.precedence = Precedence::urgent;
    } else if (kernel != none &&
               runs_in_waves(timeline.kernels[kernel], timeline.devices[timeline.device_of(task.stream)])) {
      task.precedence = Precedence::gives_way;
    }
  }
}

}  // namespace

Program build_program(const Timeline& timeline, const Workloads& workloads, const Phase& phase) {
  Program program;
  add_earlier_work(timeline, phase, program);
  for (auto at = phase.bounds.front().call; at < phase.bounds.back().call; ++at) {
    Action action;
    action.call = phase.workload->calls[at];
    action.chain = workloads.chain_of(timeline.calls[action.call]);
    if (const Index operation = workloads.first_operation(action.call); operation != none) {
      action.task = rows(program.tasks);
      auto& task = program.tasks.emplace_back(task_of(operation, timeline));
      task.action = rows(program.actions);
      add_rest_of_graph(task, timeline, workloads);
    }
    program.actions.push_back(action);
  }
  const Time lag = gpu_clock_lag(timeline, program);
  for (auto& task : program.tasks) task.recorded = {task.recorded.start + lag, task.recorded.end + lag};
  program.recorded = phase.span.length() + lag;
  program.gpu_from = std::max<Time>(
      0ns, timeline.operations[phase.workload->operations[0]].start - phase.span.start - clock_slack);
  mark_time_slicing(timeline, program);
  mark_precedence(timeline, program);
  add_dependencies(timeline, program);
  add_timing(timeline, phase.span.start, program);
  return program;
}

}  // namespace gpudiag
