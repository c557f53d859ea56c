#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::rule {

std::optional<Finding> no_device_access(const Analysis& analysis) {
  const auto* denied = failure_of(analysis, DriverFailure::Cause::no_access);
  const auto* failure = denied != nullptr ? denied : failure_of(analysis, DriverFailure::Cause::other);
  if (failure == nullptr) return std::nullopt;
  auto finding = make_finding(
      Severity::error, failure->message,
      denied != nullptr
          ? "Give this user access to /dev/nvidia*: join the group that owns them (often video), and log in again."
      : contains(failure->message, "error 802")
          ? "Start Fabric Manager (`sudo systemctl start nvidia-fabricmanager`), in the driver's own version."
          : "Check `sudo dmesg | grep -i -e nvrm -e xid` and that /dev/nvidia* exist. Start a container with "
            "--gpus all, or restart one that has lost its GPU.");
  finding.headline = "The driver is there, but no GPU can be used.";
  return finding;
}

}  // namespace gpudiag::rule
