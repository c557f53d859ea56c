// Only one tool in a process can hold CUPTI.
#include "gpudiag/rules/rules.hpp"

namespace gpudiag::rule {

std::optional<Finding> profiler_conflict(const Analysis& analysis) {
  auto finding = finding_of_gap(analysis, CaptureGap::Cause::conflict);
  for (const auto& process : analysis.timeline.processes) {
    if (!process.profiler_site) continue;
    if (!finding) {
      finding = make_finding(Severity::warning,
                             "gpudiag held CUPTI first and kept its own records, so torch.profiler got no kernels. "
                             "Under Nsight Systems, either of the two can end up empty.",
                             "");
    }
    finding->headline = "The program starts torch.profiler, and two profilers cannot share a process.";
    finding->fix =
        "Use one at a time: turn torch.profiler off while tracing, or give its trace to `gpudiag analyze`.";
    if (*process.profiler_site != none) finding->sites = {analysis.timeline.sites[*process.profiler_site]};
    finding->evidence = {{"profiler", "torch.profiler"}};
    finding->weight = 24h;
    break;
  }
  if (finding && finding->headline.empty()) finding->headline = "Another profiler is in the way.";
  return finding;
}

}  // namespace gpudiag::rule
