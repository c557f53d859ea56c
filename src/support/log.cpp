#define FMT_HEADER_ONLY
#include "gpudiag/support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include "gpudiag/support/text.hpp"

namespace gpudiag {

void tell(const std::string& message) {
  spdlog::logger logger("gpudiag", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern("%n: %v");
  std::vector<std::string> lines;
  for (const auto line : split(message, '\n')) lines.push_back(printable(line));
  logger.info("{}", join(lines, "\n"));
}

void Progress::report(const std::string& message) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < std::chrono::seconds(1) || isatty(STDERR_FILENO) == 0) return;
  last_ = now;
  tell(message);
}

}  // namespace gpudiag
