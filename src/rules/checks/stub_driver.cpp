#include "gpudiag/rules/rules.hpp"

namespace gpudiag::rule {

std::optional<Finding> stub_driver(const Analysis& analysis) {
  const auto* failure = failure_of(analysis, DriverFailure::Cause::stub);
  if (failure == nullptr) return std::nullopt;
  auto finding = make_finding(
      Severity::error, failure->message,
      "Take the toolkit's stubs folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d. It is only for linking.");
  finding.headline = "The toolkit's stub is loaded in place of the driver, so nothing can use a GPU.";
  return finding;
}

}  // namespace gpudiag::rule
