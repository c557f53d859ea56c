#include "start_up.hpp"

namespace gpudiag::rule {

std::optional<Finding> framework_compile(const Analysis& analysis) {
  const auto* run = first_run_with(analysis, Part::framework_compile);
  if (run == nullptr) return std::nullopt;
  const bool again = recurs(analysis, Part::framework_compile);
  auto finding = start_up_finding(again ? Severity::warning : Severity::info, *run, Part::framework_compile,
                                  "Compiling kernels in the framework",
                                  "Keep the framework's cache in a folder that lasts: TRITON_CACHE_DIR, "
                                  "TORCHINDUCTOR_CACHE_DIR, CUPY_CACHE_DIR or JAX_COMPILATION_CACHE_DIR.");
  if (again) finding.summary += " The next run compiled again.";
  return finding;
}

}  // namespace gpudiag::rule
