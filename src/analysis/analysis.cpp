#include "gpudiag/analysis/analysis.hpp"

#include <algorithm>

#include "accounting.hpp"
#include "gpudiag/support/statistics.hpp"
#include "pacing.hpp"

namespace gpudiag {
namespace {

/// The GPU's time that a run stands for: from when the work before it is out of the way.
Span tile_of(const Phase& run, const Analysis& analysis) {
  const auto& timeline = analysis.timeline;
  const auto& operations = run.workload->operations;
  if (!run.steady) {
    Span all{timeline.operations[operations[0]].start, run.span.end};
    for (const Index index : operations) all.end = std::max(all.end, timeline.operations[index].end);
    const auto window = analysis.evidence.window.value_or(all);
    return {std::max(all.start, window.start),
            std::max(std::min(all.end, window.end), std::max(all.start, window.start))};
  }
  Time first_work = run.span.end;
  for (std::size_t step = 0; step < run.steps() && first_work == run.span.end; ++step)
    for_each_operation(run, step, step + 1, timeline, analysis.workloads,
                       [&](const Operation& operation) { first_work = std::min(first_work, operation.start); });
  // Before the first record of a trace that began late, the GPU did work that it does not show.
  Time free = analysis.sees_the_start() ? Time::min() : timeline.operations[operations[0]].start;
  auto before = std::partition_point(operations.begin(), operations.end(),
                                     [&](Index i) { return timeline.operations[i].start < first_work; });
  if (before != operations.begin()) free = std::max(free, timeline.operations[*--before].end);
  return {std::max(run.span.start, std::min(free, first_work)), run.span.end};
}

Loop loop_of(Runs runs, const Analysis& analysis) {
  Loop loop;
  loop.runs = std::move(runs);
  for (const auto& run : loop.runs) {
    loop.tiles.push_back(tile_of(run, analysis));
    // No step before the first tells when it began.
    const auto lengths = run.steady ? step_lengths(run) : std::vector<Time>(1);
    loop.step_lengths.insert(loop.step_lengths.end(), lengths.begin() + 1, lengths.end());
  }
  loop.median_step = median(loop.step_lengths);
  const auto longest = std::max_element(loop.runs.begin(), loop.runs.end(), [](const Phase& a, const Phase& b) {
    return a.span.length() < b.span.length();
  });
  loop.phase = *longest;
  loop.uses = uses_in(*loop.phase.workload, loop.tiles, analysis.timeline);
  if (loop.uses.size() > 1) loop.skew = step_skew(analysis.timeline, analysis.workloads, loop.phase);
  return loop;
}

}  // namespace

std::size_t Loop::steps() const {
  std::size_t steps = 0;
  for (const auto& run : runs) steps += run.steps();
  return steps;
}

Time Loop::length() const {
  Time length{};
  for (const auto tile : tiles) length += tile.length();
  return length;
}

bool Loop::contains(Time moment) const {
  const auto next = std::partition_point(tiles.begin(), tiles.end(), [&](Span tile) { return tile.end < moment; });
  return next != tiles.end() && next->start <= moment;
}

Analysis::Analysis(const Evidence& given)
    : evidence(given),
      timeline(given.timeline),
      workloads(timeline, given.window),
      tuning(find_tuning(timeline, workloads)),
      tracer_cost(given, workloads),
      host(given, workloads, tuning),
      jobs(jobs_of(given)) {
  kinds_.resize(timeline.strings.size());
  std::set<StringId> names;
  for (const auto& kernel : timeline.kernels) {
    if (names.insert(kernel.name).second) kinds_[kernel.name] = classify_kernel(timeline.strings[kernel.name]);
  }
  settle_generated_products(kinds_);
  for (const auto& workload : workloads.all()) {
    gpus_used += workload.devices.size();
    for (auto& runs : find_loops(timeline, workloads, workload, tuning)) {
      auto loop = loop_of(std::move(runs), *this);
      for (const auto& run : loop.runs) {
        const auto paced = calls_after_a_clock(run, timeline, workloads, host);
        host.mark_paced(paced);
        loop.follows_a_clock |= !paced.empty();
      }
      if (loop.phase.span.length() > 0ns && !loop.uses.empty()) loops.push_back(std::move(loop));
    }
  }
  const auto rank = [](const Loop& loop) { return std::pair(loop.phase.steady, loop.length()); };
  std::stable_sort(loops.begin(), loops.end(), [&](const Loop& a, const Loop& b) { return rank(a) > rank(b); });
  std::set<std::int64_t> ours;
  for (const auto& sample : timeline.samples) ours.insert(sample.pid);
  for (const auto& process : timeline.processes) ours.insert(process.pid);
  for (auto& loop : loops) loop.neighbours = neighbours_of(given, ours, loop.phase.span);
  keep_ledger(*this);

  if (timeline.processes.size() > 1) ranks = work_by_rank(timeline, given.window);
  arrivals = match_collectives(ranks);
  if (!loops.empty()) skew = loops[0].skew;
  for (const auto& workload : workloads.all()) {
    const auto pass =
        !skew && workload.devices.size() > 1 ? whole_run(timeline, workloads, workload) : std::nullopt;
    if (pass) skew = step_skew(timeline, workloads, *pass);
  }

  for (const auto& run : given.earlier_runs) {
    for (auto& start : Analysis(run).starts) starts.push_back(std::move(start));
  }
  std::optional<Time> steady;
  for (const auto& loop : loops) {
    if (loop.phase.steady) steady = std::min(steady.value_or(Time::max()), loop.tiles[0].start);
  }
  if (auto start = waterfall_of(given, tuning, steady)) starts.push_back(std::move(*start));
}

Analysis::Analysis(const Evidence& given, std::vector<RankWork> work, Ledger mean) : Analysis(given) {
  ranks = std::move(work);
  arrivals = match_collectives(ranks);
  ledger = std::move(mean);
}

std::vector<Span> Analysis::main_spans() const {
  std::vector<Span> spans;
  for (const auto& loop : loops) {
    if (loop.phase.workload == loops[0].phase.workload)
      spans.insert(spans.end(), loop.tiles.begin(), loop.tiles.end());
  }
  std::sort(spans.begin(), spans.end(), [](Span a, Span b) { return a.start < b.start; });
  return spans;
}

bool Analysis::gpu_idle_at(Time moment) const {
  constexpr std::ptrdiff_t most_side_by_side = 16;
  const auto& work = timeline.operations;
  const auto next = std::partition_point(work.begin(), work.end(),
                                         [&](const Operation& operation) { return operation.start <= moment; });
  return std::none_of(next - std::min(most_side_by_side, next - work.begin()), next,
                      [&](const Operation& operation) { return operation.end > moment; });
}

bool Analysis::sees_the_start() const {
  return timeline.started && !evidence.capture.delayed &&
         (!evidence.window || evidence.window->end == evidence.capture.start_ends);
}

}  // namespace gpudiag
