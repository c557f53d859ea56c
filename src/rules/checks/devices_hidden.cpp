#include "gpudiag/rules/rules.hpp"

namespace gpudiag::rule {

std::optional<Finding> devices_hidden(const Analysis& analysis) {
  const auto* failure = failure_of(analysis, DriverFailure::Cause::hidden);
  if (failure == nullptr) return std::nullopt;
  auto finding = make_finding(Severity::error, failure->message,
                              "Unset CUDA_VISIBLE_DEVICES, or set it to a GPU that `nvidia-smi -L` lists.");
  finding.headline = "CUDA sees no GPU under this CUDA_VISIBLE_DEVICES.";
  return finding;
}

}  // namespace gpudiag::rule
