#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::rule {

std::optional<Finding> gpu_shared(const Analysis& analysis) {
  const auto& probe = analysis.evidence.streams_probe;
  if (!probe || probe->skipped.empty()) return std::nullopt;
  return make_finding(probe->gpus.empty() ? Severity::error : Severity::info, join(probe->skipped, " "),
                      "Wait until it is free, choose another with --devices, or add --force, which slows the other "
                      "work and spoils the figures.");
}

}  // namespace gpudiag::rule
