#include <algorithm>
#include <array>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "gpudiag/support/text.hpp"
#include "summary.hpp"

namespace gpudiag {
namespace {

std::string number_word(int number) {
  constexpr std::array words{"no",    "one",   "two",  "three", "four",   "five",  "six",
                             "seven", "eight", "nine", "ten",   "eleven", "twelve"};
  return number >= 0 && number < static_cast<int>(words.size()) ? words[static_cast<std::size_t>(number)]
                                                                : std::to_string(number);
}

std::string capitalised(std::string text) {
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string gain_of(const Finding& finding, const Phase& phase) {
  if (!finding.saving || find_rule(finding.id)->family == Question::warmup) return "";
  const auto changes =
      finding.needs.empty()
          ? "One change"
          : capitalised(number_word(static_cast<int>(finding.needs.size()) + 1)) + " changes together";
  const double speedup = finding.saving->speedup();
  return format(" {} would make {} {}{} faster.", changes, phase_label(phase),
                finding.saving->upper_bound ? "up to " : "",
                speedup < 1.5 ? percent_text(speedup - 1) : format("{:.1f}x", speedup));
}

/// Compares the run with the most streams against that with the fewest; failing that, the fastest against the
/// slowest.
std::string compare_runs(const Logs& logs) {
  std::vector<TrtexecRun> runs;
  std::copy_if(logs.trtexec.begin(), logs.trtexec.end(), std::back_inserter(runs),
               [](const TrtexecRun& run) { return run.throughput > 0; });
  if (runs.size() < 2) return "";
  const auto by = [&](auto member) {
    return std::minmax_element(runs.begin(), runs.end(),
                               [&](const auto& a, const auto& b) { return a.*member < b.*member; });
  };
  auto [base, other] = by(&TrtexecRun::streams);
  const bool by_streams = base->streams && base->streams != other->streams;
  if (!by_streams)
    std::tie(base, other) =
        runs.size() == 2 ? std::pair(runs.begin(), runs.begin() + 1) : by(&TrtexecRun::throughput);
  const double gain = *other->throughput / *base->throughput;
  auto text = by_streams ? format("{} streams gave {:.2f}x the throughput of {}",
                                  capitalised(number_word(*other->streams)), gain, number_word(*base->streams))
                         : format("Run {} gave {:.2f}x the throughput of run {}", other - runs.begin() + 1, gain,
                                  base - runs.begin() + 1);
  if (gain < 1.2 && other->enqueue_share() >= 0.9) {
    return text +
           ", because enqueueing takes as long as computing. That can be launch cost or a sync inside the enqueue; "
           "`gpudiag streams -- trtexec ...` tells them apart.";
  }
  return text + (by_streams && gain < 1.2 && base->share(base->compute) >= 0.9
                     ? ", which suggests that one already fills the GPU."
                     : ".");
}

std::string describe_logs(const Evidence& evidence) {
  const auto& logs = evidence.logs;
  for (const auto& run : logs.trtexec) {
    if (!run.throughput) continue;
    const bool gpu_limits = run.share(run.compute) >= 0.9;
    return format("trtexec reached {:.1f} queries a second{}.", *run.throughput,
                  gpu_limits ? ", and the GPU's own work limits that" : "");
  }
  if (!logs.trtexec.empty()) return "trtexec passed without timing any inference.";
  if (logs.samples.empty())
    return logs.clocks.empty() ? "Nothing in this input shows a fault."
                               : "The board's clocks are locked at the top of its power mode.";
  std::optional<double> load;
  for (const auto& sample : logs.samples) load = std::max(load, sample.load);
  const auto samples = counted(logs.samples.size(), "sample");
  if (!load) return format("No fault shows in {}, but this log does not give the GPU's load.", samples);
  return format("No fault shows in {}. The GPU's load {} {}.", samples,
                logs.samples.size() > 1 ? "peaked at" : "was", percent_text(*load));
}

std::string describe_probe(const Evidence& evidence, const Report& report) {
  const auto& probe = *evidence.streams_probe;
  const auto metric = [&](const char* name) { return *number_in(report.metrics, name); };
  const auto where =
      probe.gpus.size() == 1 ? device_label(report.devices[0]) : format("the worst of {} GPUs", probe.gpus.size());
  return format(
      "On {}, small kernels on {} ran {:.1f}x as fast as on one, {} of a copy hid behind a kernel, and a launch "
      "cost {}. "
      "This tested the machine; `gpudiag streams -- COMMAND` tests your program.",
      where, counted(static_cast<std::size_t>(probe.streams), "stream"), metric("stream_speedup"),
      percent_text(metric("copy_overlap")), duration_text(from_seconds(metric("launch_s"))));
}

std::string describe_loop(const Analysis& analysis, const Report& report) {
  const auto& loop = *analysis.main_loop();
  const auto& use = loop.uses[0];
  const auto gpu = device_label(analysis.timeline.devices[use.device]);
  const auto busy =
      format("{} was busy for {} of {}{}", gpu, percent_text(use.busy),
             loop.phase.steady ? "the loop"
                               : format("the {} that its work spans", duration_text(loop.phase.span.length())),
             use.concurrency >= 1.1 ? format(", with {:.1f} kernels running at a time", use.concurrency) : "");
  const auto other = std::find_if(analysis.findings.begin(), analysis.findings.end(),
                                  [](const Finding& finding) { return finding.severity == Severity::warning; });
  if (other != analysis.findings.end())
    return format("{}. This question found no fault, but `gpudiag analyze` or `gpudiag run` also reports {}.", busy,
                  other->id);
  if (!loop.phase.steady)
    return format("{}. The trace holds no repeating loop, so its costs are taken as one-time ones.", busy);
  if (loop.replay_error > trusted_replay_error)
    return format(
        "By its records {}, but they explain the loop's time only to within {}: some are missing, or work waited "
        "for something "
        "that the trace does not show. No cause is named; `gpudiag run -- COMMAND` records more.",
        busy, percent_text(*loop.replay_error));
  for (const auto& finding : report.findings) {
    if (find_rule(finding.id)->last) return format("No fault found. {}", finding.headline);
  }
  constexpr std::size_t few_kernels = 20;
  if (use.kernels < few_kernels && use.busy < 0.5)
    return format("{}. With only {}, there is too little to name a cause; record more steps.", busy,
                  counted(use.kernels, "kernel"));
  if (use.busy < 0.5) return format("{}, but no one change would gain a tenth of the time.", busy);
  return format("No fault found. {}.", busy);
}

}  // namespace

std::string verdict_of(const Analysis& analysis, const Report& report) {
  const auto& evidence = analysis.evidence;
  const Finding* first = report.findings.empty() ? nullptr : report.findings.data();
  const auto headline = first == nullptr ? "" : first->headline.empty() ? first->summary : first->headline;
  if (first != nullptr && first->severity == Severity::error) return headline;
  if (evidence.bisection) return bisect_verdict(analysis, report);
  if (evidence.skew_probe) return skew_probe_verdict(evidence);
  if (first != nullptr && first->severity == Severity::warning &&
      (first->id == "gpu-shared" || first->id == "profiler-conflict"))
    return headline;
  if (const auto start = report.question == Question::warmup ? warmup_verdict(analysis) : std::nullopt) {
    return first != nullptr && first->severity == Severity::warning && !evidence.code && analysis.starts.empty()
               ? headline + " " + *start
               : *start;
  }
  if (report.question == Question::skew && !analysis.loops.empty()) {
    // The question is who is late, even where some other fix would save more.
    for (const auto& finding : report.findings) {
      if (finding.severity == Severity::warning && find_rule(finding.id)->family == Question::skew)
        return finding.headline + gain_of(finding, analysis.main_loop()->phase);
    }
    return skew_verdict(analysis) + (first != nullptr && first->severity == Severity::warning
                                         ? gain_of(*first, analysis.main_loop()->phase)
                                         : "");
  }
  if (auto comparison = compare_runs(evidence.logs); !comparison.empty() && analysis.loops.empty())
    return comparison;
  if (first != nullptr && first->severity == Severity::warning)
    return headline + (analysis.loops.empty() ? "" : gain_of(*first, analysis.main_loop()->phase));
  if (evidence.usage_probe) {
    return format(
        "CUDA works here: a kernel ran rightly on {}. This tested the machine; `gpudiag usage -- COMMAND` tests "
        "your program.",
        report.devices.size() == 1 ? device_label(report.devices[0]) : counted(report.devices.size(), "GPU"));
  }
  if (!analysis.jobs.empty()) return describe(analysis.jobs[0]);
  if (evidence.observations.watching) return "No process that uses a GPU, or that looks meant to, was found.";
  if (evidence.streams_probe) return describe_probe(evidence, report);
  if (analysis.main_loop() != nullptr) return describe_loop(analysis, report);
  if (first != nullptr) return headline;
  if (!evidence.capture.has_trace) return describe_logs(evidence);
  return evidence.timeline.operations.empty()
             ? "No GPU work was traced."
             : "The trace holds GPU work, but not the calls that launched it, so no cause can be judged.";
}

}  // namespace gpudiag
