#include "gpudiag/rules/advice.hpp"

#include <algorithm>

#include "gpudiag/support/text.hpp"

namespace gpudiag {

Audience audience_of(const Analysis& analysis, Index process) {
  const auto& evidence = analysis.evidence;
  const auto& timeline = analysis.timeline;
  if (const auto* loop = analysis.main_loop(); process == none && loop != nullptr)
    process = timeline.process_of(timeline.calls[loop->phase.workload->calls[loop->phase.bounds[0].call]]);
  Audience audience;
  for (Index i = 0; i < rows(timeline.processes); ++i) {
    if (process == none || process == i)
      audience.framework = std::max(audience.framework, timeline.processes[i].framework);
  }
  for (const auto& error : evidence.logs.errors) {
    if (audience.framework == Framework::cuda) audience.framework = error.framework;
  }
  for (const auto& site : timeline.sites) {
    if (ends_with(site.file, "transformers/trainer.py")) audience.harness = Harness::trainer;
    if (ends_with(site.file, "lightning/trainer/trainer.py") ||
        ends_with(site.file, "lightning/pytorch/trainer/trainer.py"))
      audience.harness = Harness::lightning;
  }
  const auto& samples = evidence.logs.samples;
  audience.jetson =
      evidence.system.count("l4t") + evidence.system.count("soc") != 0 ||
      (evidence.machine && evidence.machine->jetson) ||
      std::any_of(timeline.devices.begin(), timeline.devices.end(), is_integrated) ||
      std::any_of(samples.begin(), samples.end(), [](const MonitorSample& sample) { return sample.jetson; });
  return audience;
}

Audience audience_of(const Scene& scene, Index action) {
  return audience_of(scene.analysis, scene.timeline.process_of(scene.call(action)));
}

std::string advise(const Advice& advice, Audience audience) {
  const auto fits = [&](const Wording& wording) {
    return wording.framework.value_or(audience.framework) == audience.framework &&
           wording.harness.value_or(audience.harness) == audience.harness &&
           (wording.machine == Wording::Machine::any || audience.jetson);
  };
  return std::find_if(advice.begin(), advice.end() - 1, fits)->text;
}

}  // namespace gpudiag
