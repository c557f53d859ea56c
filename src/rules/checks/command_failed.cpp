#include <cstring>

#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag::rule {

std::optional<Finding> command_failed(const Analysis& analysis) {
  if (const auto& run = analysis.evidence.command; run && run->failed()) {
    auto finding = make_finding(
        Severity::error,
        run->timed_out ? "The command was still running at its time limit, and was ended."
        : run->signal  ? format("The command was ended by signal {} ({}).", *run->signal, strsignal(*run->signal))
                       : format("The command exited with status {}.", *run->exit_status),
        run->timed_out ? "Raise --timeout, or use --duration to record a window and leave the command running."
                       : "Read the command's own output, and check whether it also fails without gpudiag.");
    if (run->signal) finding.evidence.emplace_back("signal", *run->signal);
    if (run->exit_status) finding.evidence.emplace_back("exit_status", *run->exit_status);
    return finding;
  }
  for (const auto& run : analysis.evidence.logs.trtexec) {
    if (!run.failed) continue;
    constexpr std::size_t longest_quote = 400;
    const auto line = run.error.size() > longest_quote
                          ? run.error.substr(0, longest_quote / 3) + " ... " +
                                run.error.substr(run.error.size() - longest_quote * 2 / 3)
                          : run.error;
    auto finding =
        make_finding(Severity::error,
                     line.empty() ? "The log says FAILED, but holds no error line." : "Its first error: " + line,
                     line.empty() ? "Run it again with --verbose, and keep standard error too (2>&1)."
                                  : "Mend that error first; any later ones usually follow from it.");
    finding.headline = "The trtexec run failed.";
    if (!line.empty()) finding.evidence = {{"error", run.error}};
    return finding;
  }
  return std::nullopt;
}

}  // namespace gpudiag::rule
