#pragma once

#include <string>
#include <string_view>

#include "gpudiag/model/report.hpp"

namespace gpudiag {

struct TextStyle {
  bool colour = false;
  std::size_t width = 116;
};

/// The report for a terminal. Users' text in it cannot control the terminal.
std::string render_text(const Report& report, TextStyle style = {});
std::string render_table(const Table& table);

std::string render_json(const Report& report);
/// Whether a file that begins with `head` is a report of gpudiag's, which may be replaced.
bool is_json_report(std::string_view head);

const char* name_of(Severity severity);
const char* name_of(Question question);

}  // namespace gpudiag
