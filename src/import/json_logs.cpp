#include "json_logs.hpp"

#include <rapidjson/document.h>

#include <algorithm>

#include "gpudiag/import/formats.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

using JsonValue = rapidjson::Value;

bool parse_into(rapidjson::Document& document, std::string_view json) {
  // Python writes NaN into a notebook's plots.
  constexpr auto flags = rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag;
  return !document.Parse<flags>(json.data(), json.size()).HasParseError();
}

/// Null if there is none.
const JsonValue& member_of(const JsonValue& object, const char* key) {
  static const JsonValue nothing;
  return object.IsObject() && object.HasMember(key) ? object[key] : nothing;
}

template <typename Visit>
void for_each_in(const JsonValue& list, Visit visit) {
  if (list.IsArray()) std::for_each(list.Begin(), list.End(), visit);
}

/// A notebook keeps a text as one string, or as a list of its lines.
void append_text(const JsonValue& value, std::string_view ending, std::string& text) {
  const auto append = [&](const JsonValue& part) {
    if (part.IsString()) text.append(part.GetString(), part.GetStringLength()).append(ending);
  };
  append(value);
  for_each_in(value, append);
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
      if (rapidjson::Document record; parse_into(record, line)) {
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
  rapidjson::Document notebook;
  if (!parse_into(notebook, json)) throw UnknownFormat("it is a notebook, but cut short or damaged.");
  std::string text;
  for_each_in(member_of(notebook, "cells"), [&](const JsonValue& cell) {
    for_each_in(member_of(cell, "outputs"), [&](const JsonValue& output) {
      append_text(member_of(output, "text"), "", text);
      append_text(member_of(member_of(output, "data"), "text/plain"), "", text);
      append_text(member_of(output, "traceback"), "\n", text);
    });
    text += '\n';
  });
  if (trim(text).empty()) throw UnknownFormat("it is a notebook without outputs. Run it, and save it again.");
  return text;
}

}  // namespace gpudiag
