// The GPU runs dry while the host works, reads or sleeps between its CUDA calls.
#include <algorithm>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/statistics.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::rule {
namespace {

constexpr std::size_t fewest_gaps = 3;

Time gap_of(const Scene& scene, Index step) { return scene.program.steps[step].gap; }

/// The time of these gaps that lies inside ranges, by the ranges' names.
std::map<std::string, Time> ranges_over(const Scene& scene, const Steps& steps) {
  std::map<std::string, Time> times;
  for (const Index index : scene.loop.phase.workload->ranges) {
    const auto& range = scene.timeline.ranges[index];
    if (!starts_with(scene.timeline.strings[range.name], "enumerate(DataLoader)")) continue;
    auto step = std::partition_point(steps.begin(), steps.end(),
                                     [&](Index one) { return scene.call(one).start <= range.start; });
    for (; step != steps.end() && scene.call(*step).start - gap_of(scene, *step) < range.end; ++step) {
      times[scene.timeline.strings[range.name]] +=
          range.overlap({scene.call(*step).start - gap_of(scene, *step), scene.call(*step).start});
    }
  }
  return times;
}

Steps select(const Scene& scene) {
  const Time longest = scene.long_gap();
  auto steps = scene.steps_where([&](Index step) { return gap_of(scene, step) > longest; });
  return scene.loop.phase.steady && (steps.size() >= fewest_gaps || !ranges_over(scene, steps).empty()) ? steps
                                                                                                        : Steps{};
}

/// One or two pauses, such as a checkpoint, are not the loop's own. They count only as long as a usual long gap.
Time longest_usual_gap(const Scene& scene, const Steps& steps) {
  if (scene.loop.phase.steps() < fewest_gaps || steps.size() < fewest_gaps) return Time::max();
  std::vector<Time> gaps;
  for (const Index step : steps) gaps.push_back(gap_of(scene, step));
  std::nth_element(gaps.begin(), gaps.begin() + fewest_gaps - 1, gaps.end(), std::greater<>());
  return 2 * gaps[fewest_gaps - 1];
}

void edit(const Scene& scene, const Steps& steps, Program& program) {
  const Time most = longest_usual_gap(scene, steps);
  // The work before the first step is the loop's start, and would tip the scale against fixes that only overlap it.
  const Index first = scene.loop.phase.steps() >= fewest_gaps ? 1 : 0;
  for (const Index step : steps) {
    if (step >= first) program.steps[step].gap -= std::min(program.steps[step].gap, most);
  }
}

/// "cpu", "disk" or "sleep", from the samples of the process. A thread spins inside CUDA's waits, so that is taken
/// out.
std::optional<std::string> cause_of(const Scene& scene, Index step, double gap_share) {
  const Index process = scene.timeline.process_of(scene.call(step));
  std::vector<ProcessSample> samples;
  for (const auto& sample : scene.timeline.samples) {
    if (sample.pid == scene.timeline.processes[process].pid && scene.loop.phase.span.contains(sample.time))
      samples.push_back(sample);
  }
  if (samples.size() < 3) return std::nullopt;
  const Time length = samples.back().time - samples.front().time;
  const double cpu_in_gaps =
      (fraction(samples.back().cpu - samples.front().cpu, length) - (1 - gap_share)) / gap_share;
  if (cpu_in_gaps > 0.5) return "cpu";
  constexpr double busy_disk = 5e6;  // Bytes a second.
  const auto stalled = static_cast<std::size_t>(
      std::count_if(samples.begin(), samples.end(), [](const auto& sample) { return sample.state == 'D'; }));
  const bool reads =
      static_cast<double>(samples.back().bytes_read - samples.front().bytes_read) > busy_disk * seconds(length);
  return reads || ratio(stalled, samples.size()) > gap_share / 2 ? "disk" : "sleep";
}

Finding describe(const Scene& scene, const Steps& steps) {
  Time total{};
  for (const Index step : steps) total += gap_of(scene, step);
  std::string loader;
  for (const auto& [name, time] : ranges_over(scene, steps)) {
    if (fraction(time, total) > 0.5) loader = name;
  }
  const auto cause = cause_of(scene, steps[0], std::min(1.0, fraction(total, scene.program.recorded)));
  const char* doing = !loader.empty()    ? "waiting for the DataLoader"
                      : cause == "cpu"   ? "computing"
                      : cause == "disk"  ? "reading from disk"
                      : cause == "sleep" ? "asleep or waiting"
                                         : "outside CUDA";
  const char* fix =
      contains(loader, "SingleProcess") ? "Give the DataLoader workers (num_workers=4 or more, pin_memory=True), "
                                          "so that it loads while the GPU works."
      : !loader.empty()
          ? "Raise the DataLoader's num_workers, set persistent_workers=True, or make each sample cheaper to load."
          : "Make that host work faster, or do it on another thread while the GPU runs. The saving is that of "
            "removing all of it. "
            "A program that is waiting for its next request or frame needs no fix.";
  auto finding = make_finding(Severity::info,
                              format("The host spent {} {}, in {}.", duration_text(scene.whole(total)), doing,
                                     counted(scene.whole(steps.size()), "stretch")),
                              fix);
  if (loader.empty()) finding.sites = scene.sites_of(steps, [&](Index step) { return gap_of(scene, step); });
  if (!finding.sites.empty()) finding.summary += " They end at the call shown.";
  finding.headline =
      format("{} was idle for {} of the loop.", device_label(scene.timeline.devices[scene.loop.uses[0].device]),
             percent_text(1 - scene.loop.uses[0].busy));
  finding.evidence = {{"host_s", scene.whole(total)}, {"gaps", scene.whole(steps.size())}};
  if (cause) finding.evidence.emplace_back("cause", *cause);
  if (!loader.empty()) finding.evidence.emplace_back("range", loader);
  return finding;
}

}  // namespace

ReplayRule host_bound() { return {"host-bound", 0, select, edit, describe}; }

}  // namespace gpudiag::rule
