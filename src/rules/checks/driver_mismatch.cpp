#include "gpudiag/rules/rules.hpp"

namespace gpudiag::rule {

std::optional<Finding> driver_mismatch(const Analysis& analysis) {
  const auto* failure = failure_of(analysis, DriverFailure::Cause::mismatch);
  if (failure == nullptr) return std::nullopt;
  auto finding = make_finding(Severity::error, failure->message,
                              "Reboot: the driver was probably upgraded while the old module stayed loaded. If "
                              "that does not help, remove the "
                              "older driver's libraries, and any cuda-compat folder from the library path.");
  finding.headline =
      "The driver's libraries and its kernel module are of different versions, so nothing can use a GPU.";
  return finding;
}

}  // namespace gpudiag::rule
