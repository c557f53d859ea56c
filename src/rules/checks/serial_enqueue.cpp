// One thread enqueues all of one GPU's work before it turns to the next, so the last GPU starts late.
#include <algorithm>
#include <set>

#include "gpudiag/replay/simulate.hpp"
#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {
namespace {

/// Whether the thread spent most of the time in which a GPU waited to start on enqueueing for the others.
bool enqueues_meanwhile(const Scene& scene, const StepSkew& skew) {
  Time enqueueing{};
  std::set<Index> chains;
  for (Index index = 0; index < rows(scene.program.steps); ++index) {
    const auto& step = scene.program.steps[index];
    const auto& call = scene.call(index);
    const auto window = std::partition_point(skew.windows.begin(), skew.windows.end(),
                                             [&](const Span& one) { return one.end < call.start; });
    if (window == skew.windows.end() || !window->contains(call.start)) continue;
    if (scene.operation(index) != nullptr) chains.insert(step.chain);
    if (step.wait == Wait::never && step.gap < scene.long_gap()) enqueueing += call.length() + step.gap;
  }
  Time waiting{};
  for (const auto& window : skew.windows) waiting += window.length();
  return chains.size() == 1 && fraction(scene.whole(enqueueing), waiting) > 0.5 &&
         fraction(waiting, scene.loop.phase.span.length()) >= 0.1;
}

void give_each_gpu_a_thread(const Scene& scene, Program& program) {
  Index device = 0;
  for (auto& step : program.steps) {
    const Index stream = scene.timeline.calls[step.call].stream;
    if (stream != none && scene.timeline.device_of(stream) != none) device = scene.timeline.device_of(stream);
    step.chain = step.chain * rows(scene.timeline.devices) + device;
  }
}

void edit(const Scene& /*scene*/, const Steps& steps, Program& program) { make_graphs(program, steps); }

Finding describe(const Scene& scene, const Steps& steps) {
  const auto& skew = *scene.loop.skew;
  const auto late = device_label(scene.timeline.devices[skew.late_device]);
  auto threads = scene.program;
  give_each_gpu_a_thread(scene, threads);
  const Time by_threads = scene.whole(simulate(scene.program).length - simulate(threads).length);
  const bool trusted = scene.loop.replay_error <= trusted_replay_error && by_threads > 0ns;
  auto finding = make_finding(
      Severity::info,
      format("One thread feeds the GPUs in turn, so it was still enqueueing for another while {} waited.", late),
      format("Capture each GPU's launches in a CUDA graph, which is the saving shown, or give each GPU its own "
             "thread{}.",
             trusted ? ", which saves " + duration_text(by_threads) : ""));
  finding.headline = format("{} starts each step {} late.", late, duration_text(skew.start));
  finding.sites = scene.sites_of(steps);
  finding.evidence = {{"skew_s", skew.start}};
  if (trusted) finding.evidence.emplace_back("saving_by_threads_s", by_threads);
  return finding;
}

Steps select(const Scene& scene) { return feeds_gpus_in_turn(scene) ? launch_runs(scene) : Steps{}; }

}  // namespace

bool feeds_gpus_in_turn(const Scene& scene) {
  return scene.loop.skew && enqueues_meanwhile(scene, *scene.loop.skew);
}

ReplayRule serial_enqueue() { return {"serial-enqueue", 0, select, edit, describe, "host-bound"}; }

}  // namespace gpudiag::rule
