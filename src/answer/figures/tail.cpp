// Which steps were slow, and why?
#include <algorithm>

#include "../parts.hpp"
#include "gpudiag/analysis/steps/requests.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

/// Under --light, a slow step between two bursts has only its length and its time on a core.
std::optional<SlowGroup> only_timed(const Analysis& analysis, const std::vector<Request>& recorded, Time usual) {
  constexpr Time jitter = 1ms;
  const auto* loop = analysis.main_loop();
  const bool paced = loop != nullptr && loop->parts.share(Part::paced) >= warning_share;
  SlowGroup group{"not_recorded", "", false, 0, {}, {}, {}};
  const auto timed = analysis.timeline.slices_of(SliceKind::timed_step);
  const auto busy = [&](const Slice& step) { return analysis.timeline.arguments_of(step).busy; };
  const auto latency_of = [&](const Slice& step) { return paced ? busy(step) : step.length(); };
  // The part that was recorded in full may be of another loop.
  std::vector<Time> latencies;
  latencies.reserve(timed.size());
  for (const auto& step : timed) latencies.push_back(latency_of(step));
  usual = std::max(usual, median(std::move(latencies)));
  for (const auto& step : timed) {
    const Time latency = latency_of(step);
    // One at the edge of a burst is in the window, yet no step of the loop.
    const auto is_it = [&](const Request& one) { return 2 * one.overlap(step) > step.length(); };
    if (latency <= 2 * usual + jitter ||
        (analysis.evidence.window && analysis.evidence.window->overlap(step) > 0ns &&
         std::any_of(recorded.begin(), recorded.end(), is_it)))
      continue;
    ++group.count;
    group.lost += latency - usual;
    if (latency <= group.worst.latency) continue;
    group.worst = {step, latency};
    group.phrase = 2 * busy(step) > step.length() ? "work on the CPU or GPU that was only timed"
                                                  : "a sleep that was only timed";
  }
  return group.count > 0 ? std::optional(group) : std::nullopt;
}

Table slow_steps_table(const Analysis& analysis, const std::vector<SlowGroup>& groups, Time usual, bool shown) {
  const Time zero = analysis.timeline.started.value_or(analysis.main_spans().front().start);
  Table table{"slow_steps",
              {format("slow steps, beside a median of {}", duration_text(usual)), "count", "worst", "lost", ""},
              {},
              {},
              shown ? 4U : 0U};
  for (const auto& group : groups) {
    auto& row = table.rows.emplace_back(Fields{{"cause", group.cause},
                                               {"stalled", !group.more_work},
                                               {"count", group.count},
                                               {"worst_s", group.worst.latency},
                                               {"worst_at_s", group.worst.start - zero},
                                               {"lost_s", group.lost},
                                               {"median_s", usual}});
    const bool has_line = !group.sites.empty() && group.sites[0].line != 0;
    if (has_line) row.insert(row.end(), {{"file", group.sites[0].file}, {"line", group.sites[0].line}});
    table.cells.push_back({group.phrase, count_text(group.count), duration_text(group.worst.latency),
                           duration_text(group.lost), has_line ? place_label(group.sites[0]) : ""});
  }
  return table;
}

void lead_with(const std::string& sentence, bool is_a_fault, Report& report) {
  if (is_a_fault) withdraw_all_clear(report);
  report.verdict =
      is_a_fault && !urgent_verdict(report) ? sentence + " " + report.verdict : report.verdict + " " + sentence;
}

void judge_deadlines(const Analysis& analysis, Report& report) {
  const auto all = deadlines_of(analysis);
  if (all.empty()) report.notes.emplace_back("There is no repeating step to hold against the deadline.");
  for (const auto& [loop, deadline, latencies] : all) {
    const auto misses = latencies.count_above(deadline);
    const Time headroom = deadline - latencies.all().longest;
    const auto of_loop = loop.empty() ? "" : format(" of \"{}\"", loop);
    lead_with(misses > 0
                  ? format("{}{} missed the deadline of {}, by up to {}.", capitalised(counted(misses, "step")),
                           of_loop, duration_text(deadline), duration_text(-headroom))
                  : format("Every step{} met the deadline of {}, with {} to spare.", of_loop,
                           duration_text(deadline), duration_text(headroom)),
              misses > 0, report);
  }
}

void note_a_late_start(const Analysis& analysis, Time deadline, Report& report) {
  const auto steps = every_step_of(analysis);
  const auto first_met =
      std::find_if(steps.begin(), steps.end(), [&](const Request& step) { return step.latency <= deadline; });
  if (first_met != steps.begin() && first_met != steps.end() && !analysis.evidence.window)
    report.notes.push_back(format(
        "The first {} missed the deadline. If that is a warm-up, --range or --from leaves it out.",
        first_met == steps.begin() + 1 ? "step"
                                       : counted(static_cast<std::size_t>(first_met - steps.begin()), "step")));
}

void note_what_was_kept(const Evidence& evidence, Report& report) {
  const auto& capture = evidence.capture;
  if (!capture.snapshot.empty()) report.notes.push_back(format("This is a snapshot, taken {}.", capture.snapshot));
  if (capture.delayed && !evidence.timeline.operations.empty())
    report.notes.emplace_back(
        "This is one window of a longer run. What is rare, such as a checkpoint, may lie outside it.");
  if (capture.cupti_stays_on)
    report.notes.emplace_back(
        "Once begun, --light or --standby recorded in full, since this CUPTI can deadlock when it is "
        "switched off. CUDA 13.0 Update 1 mends that.");
  const auto timed = evidence.history.lengths.all();
  if (!capture.latest && timed.count > 0 && evidence.timeline.operations.empty())
    report.notes.push_back(format("It made {} of {}.", counted(timed.count, "step"),
                                  duration_text(timed.total / static_cast<std::int64_t>(timed.count))));
  if (!capture.latest) return;
  report.notes.push_back(format(
      "{} The ledger and the findings are of {} of the run{}. `gpudiag warmup` on the recording gives its start.",
      capture.light ? "--light or --standby recorded in full only now and then."
                    : "--keep dropped the middle of the run.",
      duration_text(capture.latest->length()),
      timed.count > 0
          ? format(", and the step times of {} in {}", counted(timed.count, "step"),
                   duration_text(evidence.history.columns.back().end - evidence.history.columns.front().start))
          : ""));
}

}  // namespace

void add_tail(const Analysis& analysis, Report& report) {
  const auto& evidence = analysis.evidence;
  note_what_was_kept(evidence, report);
  if (evidence.deadline || !evidence.loop_deadlines.empty()) judge_deadlines(analysis, report);
  if (const auto open = unfinished_step(analysis))
    lead_with(format("No step ended in the last {} of the trace.", duration_text(open->length())), true, report);
  if (evidence.deadline) note_a_late_start(analysis, *evidence.deadline, report);
  const auto steps = steps_of(analysis);
  StepHistory drawn;
  if (!evidence.capture.latest || evidence.history.empty()) {
    for (const auto& step : evidence.deadline ? every_step_of(analysis) : steps) drawn.add(step);
  }
  report.deadline = evidence.deadline;
  report.steps = drawn.empty() ? evidence.history.columns : drawn.columns;
  if (steps.empty()) return;
  const Time usual = median_latency(steps);
  auto groups = slow_groups(analysis, steps);
  if (const auto timed = only_timed(analysis, steps, usual)) groups.push_back(*timed);
  if (groups.empty()) return;
  const auto& worst = *std::max_element(groups.begin(), groups.end(), [](const SlowGroup& a, const SlowGroup& b) {
    return a.worst.latency < b.worst.latency;
  });
  // One step that is this many times as long is news, however little it costs in all.
  constexpr int glaring = 10;
  const bool of_a_slow_step = contains(evidence.capture.snapshot, "step");
  const bool shown = of_a_slow_step || evidence.deadline || worst.worst.latency > glaring * usual;
  report.tables.insert(report.tables.begin(), slow_steps_table(analysis, groups, usual, shown));
  if (of_a_slow_step)
    lead_with(format("A step took {}, where the median is {}. The cause was {}.",
                     duration_text(worst.worst.latency), duration_text(usual), worst.phrase),
              true, report);
}

}  // namespace gpudiag
