// A trace without kernels may mean a lost capture, not an idle GPU. So launches are reconciled with their records.
#include <algorithm>
#include <map>

#include "gpudiag/analysis/health/capture.hpp"
#include "gpudiag/analysis/thresholds.hpp"
#include "gpudiag/rules/check.hpp"
#include "gpudiag/support/cuda_errors.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::checks::capture_incomplete {
namespace {

struct Launches {
  std::size_t made = 0;
  std::size_t unrecorded = 0;
};

Launches reconcile(const Analysis& analysis) {
  const auto& timeline = analysis.timeline;
  const auto& capture = analysis.evidence.capture;
  // Where recording stopped while the program ran, the last launches had not run yet, and the first began before
  // it.
  std::vector<Span> recorded(timeline.processes.size(), {Time::max(), Time::min()});
  const bool has_edges = (!capture.own_tracer || capture.windowed) && !timeline.operations.empty();
  for (Index i = 0; has_edges && i < rows(timeline.calls); ++i) {
    if (analysis.workloads.first_operation(i) == none) continue;
    const auto& call = timeline.calls[i];
    auto& span = recorded[timeline.process_of(call)];
    // After a late start, CUPTI can record copies for many milliseconds before it records kernels.
    if (!capture.own_tracer || is_launch(call.kind)) span.start = std::min(span.start, call.start);
    span.end = std::max(span.end, call.start);
  }
  Launches launches;
  for (Index i = 0; i < rows(timeline.calls); ++i) {
    const auto& call = timeline.calls[i];
    if (call.kind != CallKind::launch || call.captured || call.result != 0) continue;
    const auto& span = recorded[timeline.process_of(call)];
    if (has_edges && span.start <= span.end && !span.contains(call.start)) continue;
    if (capture.latest && !capture.latest->contains(call.start)) continue;
    ++launches.made;
    launches.unrecorded += analysis.workloads.first_operation(i) == none ? 1 : 0;
  }
  return launches;
}

/// The tracer notes by itself each launch that it measures, so one after the last call shows that CUPTI had
/// stopped.
bool has_stopped_recording(const Timeline& timeline) {
  std::map<Index, Time> last_measured;
  for (const auto& launch : timeline.slices_of(SliceKind::measured))
    last_measured[timeline.threads[launch.thread].process] = launch.start;
  for (Index i = rows(timeline.calls); !last_measured.empty() && i-- > 0;) {
    const auto call = timeline.calls[i];
    const auto own = last_measured.find(timeline.process_of(call));
    if (own != last_measured.end() && call.end >= own->second) last_measured.erase(own);
  }
  return !last_measured.empty();
}

Outcome look(const Analysis& analysis) {
  constexpr double lost_at_the_edges = 0.01;
  const auto& capture = analysis.evidence.capture;
  auto gaps = capture.gaps;
  if (gaps.empty() && !capture.windowed && has_stopped_recording(analysis.timeline))
    gaps.push_back({"CUPTI stopped recording when the GPU's counters were asked for.",
                    "Stop any other profiler, or DCGM, or leave the layer counters out of --trace."});
  const auto launches = reconcile(analysis);
  // Other tools do not always show a launch's failure, or a stream capture that began before they did.
  const double tolerated = capture.own_tracer && !capture.windowed ? 0 : lost_at_the_edges;
  const auto& calls = analysis.timeline.calls;
  const bool faulted =
      analysis.timeline.failed_call([](const Call& call) { return is_gpu_fault(call.result); }) != none;
  if (ratio(launches.unrecorded, launches.made) > tolerated) {
    gaps.push_back({format("{} of {} have no kernel record.", count_text(launches.unrecorded),
                           counted(launches.made, "launch")),
                    faulted ? "Fix the GPU fault first: kernels that ran after it have no timestamps."
                    : analysis.evidence.command && analysis.evidence.command->timed_out
                        ? "They had not ended at the time limit. Raise it, unless a kernel hangs."
                    : capture.own_tracer ? "Let the program wait for its kernels before it ends. If none was "
                                           "recorded, CUPTI may be too old for this GPU: "
                                           "set GPUDIAG_CUPTI to a newer libcupti.so."
                                         : "Record again with GPU activity on, or with `gpudiag run -- COMMAND`."});
  }
  if (const auto& run = analysis.evidence.command; run && calls.empty() && works_elsewhere(*run)) {
    gaps.push_back(
        {"The command starts its work in a container, on another host or with a cleared environment, where the "
         "tracer cannot follow.",
         "Run gpudiag on the inside, as in `docker run -v \"$(command -v gpudiag)\":/gpudiag IMAGE /gpudiag run -- "
         "COMMAND` or `sudo gpudiag run -- COMMAND`."});
  }
  if (gaps.empty()) return std::nullopt;

  std::vector<std::string> reasons;
  for (std::size_t i = 0; i < std::min(gaps.size(), most_named); ++i) reasons.push_back(gaps[i].what);
  if (gaps.size() > most_named) reasons.push_back(format("{} more.", gaps.size() - most_named));
  auto finding = make_finding(Severity::warning, join(reasons, " "), gaps[0].remedy);
  finding.headline = "The capture is incomplete.";
  finding.evidence = {
      {"gaps", gaps.size()}, {"launches", launches.made}, {"launches_without_record", launches.unrecorded}};
  return finding;
}

}  // namespace

Check declare() {
  return Check("capture-incomplete", Question::all).is(Check::marks_incomplete | Check::hides_faults).looks(look);
}

}  // namespace gpudiag::checks::capture_incomplete
