#define FMT_HEADER_ONLY
#include "gpudiag/support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include "gpudiag/support/text.hpp"

namespace gpudiag {

namespace {

spdlog::logger& logger() {
  static spdlog::logger made = [] {
    spdlog::logger plain("gpudiag", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    plain.set_pattern("%n: %v");
    return plain;
  }();
  return made;
}

void write_line(spdlog::level::level_enum level, const std::string& message) {
  if (!logger().should_log(level)) return;
  std::vector<std::string> lines;
  for (const auto line : split(message, '\n')) lines.push_back(printable(line));
  logger().log(level, spdlog::string_view_t(join(lines, "\n")));
}

}  // namespace

void tell(const std::string& message) { write_line(spdlog::level::info, message); }

std::string without_own_messages(std::string_view text) {
  const auto lead = logger().name() + ": ";
  std::vector<std::string> kept;
  for (const auto line : split(text, '\n')) {
    if (!starts_with(line, lead)) kept.emplace_back(line);
  }
  return join(kept, "\n");
}

void tell_detail(const std::string& message) { write_line(spdlog::level::debug, message); }
void be_verbose() { logger().set_level(spdlog::level::debug); }

void Progress::report(const std::string& message) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_ < std::chrono::seconds(1) || isatty(STDERR_FILENO) == 0) return;
  last_ = now;
  tell(message);
}

}  // namespace gpudiag
