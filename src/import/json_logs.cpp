#include "json_logs.hpp"

#include <nlohmann/json.hpp>

#include "gpudiag/import/formats.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

using JsonValue = nlohmann::json;

/// Is discarded if the text is no JSON.
JsonValue parsed(std::string_view json) { return JsonValue::parse(json, nullptr, false); }

/// Null if there is none.
const JsonValue& member_of(const JsonValue& object, const char* key) {
  static const JsonValue nothing;
  return object.contains(key) ? object[key] : nothing;
}

/// A notebook keeps a text as one string, or as a list of its lines.
void append_text(const JsonValue& value, std::string_view ending, std::string& text) {
  for (const auto& part : value) {
    if (part.is_string()) text.append(part.get_ref<const std::string&>()).append(ending);
  }
}

}  // namespace

std::string without_json_records(std::string_view lines) {
  if (!starts_with(lines, "{") && !contains(lines, "\n{")) return std::string(lines);
  std::string text;
  text.reserve(lines.size());
  for (const auto line : split(lines, '\n')) {
    const bool is_dockers = starts_with(line, "{") && contains(line, "\"log\":") && contains(line, "\"stream\":");
    const bool is_the_journals = starts_with(line, "{") && contains(line, "\"MESSAGE\":");
    if (is_dockers || is_the_journals) {
      if (const auto record = parsed(line); !record.is_discarded()) {
        // Docker's record holds its own line end, or else a part of a long line.
        append_text(member_of(record, is_dockers ? "log" : "MESSAGE"), is_dockers ? "" : "\n", text);
        continue;
      }
    }
    text.append(line).append("\n");
  }
  return text;
}

bool opens_a_notebook(std::string_view head) {
  return starts_with(trim(head), "{") &&
         (contains(head.substr(0, 64), "\"cells\"") || contains(head.substr(0, 64), "\"nbformat") ||
          (contains(head, "\"kernelspec\"") && contains(head, "\"cell_type\"")));
}

std::string outputs_of_notebook(std::string_view json) {
  const auto notebook = parsed(json);
  if (notebook.is_discarded()) throw UnknownFormat("it is a notebook, but cut short or damaged.");
  std::string text;
  for (const auto& cell : member_of(notebook, "cells")) {
    for (const auto& output : member_of(cell, "outputs")) {
      append_text(member_of(output, "text"), "", text);
      append_text(member_of(member_of(output, "data"), "text/plain"), "", text);
      append_text(member_of(output, "traceback"), "\n", text);
    }
    text += '\n';
  }
  if (trim(text).empty()) throw UnknownFormat("it is a notebook without outputs. Run it, and save it again.");
  return text;
}

}  // namespace gpudiag
