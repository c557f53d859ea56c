#include "gpudiag/support/pasted_text.hpp"

#include <algorithm>
#include <array>

#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

/// The length of the terminal escape sequence at the start of `text`.
std::size_t escape_length(std::string_view text) {
  if (starts_with(text, "\x1b]") || starts_with(text, "\x1b_")) {
    // A window title, a link, a shell's mark or Buildkite's time. It ends in a bell, or in an escape that is
    // dropped in its turn.
    const auto end = std::min(text.find_first_of("\a\n\x1b", 2), text.size());
    return end + (starts_with(text.substr(end), "\a") ? 1 : 0);
  }
  if (!starts_with(text, "\x1b[")) return std::min<std::size_t>(starts_with(text, "\x1b(") ? 3 : 2, text.size());
  return std::min(text.find_first_not_of("0123456789;:?", 2), text.size() - 1) + 1;
}

/// The ASCII character for a full-width one, as an East Asian keyboard types it; 0 for any other. Quotes and
/// backslashes stay, since they would change the meaning of JSON.
char narrow_form(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xEF' || (text[1] != '\xBC' && text[1] != '\xBD')) return 0;
  const int ascii = (static_cast<unsigned char>(text[2]) & 0x3F) + (text[1] == '\xBC' ? 0x20 : 0x60);
  return ascii > ' ' && ascii <= '~' && ascii != '"' && ascii != '\\' ? static_cast<char>(ascii) : '\0';
}

std::string plain_characters(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> replacements{{{"\r\n", "\n"},
                                                                                       {"\r", "\n"},
                                                                                       {{"\0", 1}, ""},
                                                                                       {"\u00A0", " "},
                                                                                       {"\u202F", " "},
                                                                                       {"\u2007", " "},
                                                                                       {"\u200B", ""},
                                                                                       {"\uFEFF", ""}}};
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
    const auto run = static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_plain) - text.begin());
    plain.append(text.substr(0, run));
    text.remove_prefix(run);
    if (text.empty()) break;
    const auto found = std::find_if(replacements.begin(), replacements.end(),
                                    [&](const auto& pair) { return starts_with(text, pair.first); });
    if (found != replacements.end()) {
      plain += found->second;
      text.remove_prefix(found->first.size());
    } else if (const char narrow = narrow_form(text); narrow != 0) {
      plain += narrow;
      text.remove_prefix(3);
    } else if (text[0] == '\x1b') {
      text.remove_prefix(escape_length(text));
    } else {
      plain += text[0];
      text.remove_prefix(1);
    }
  }
  return plain;
}

std::string_view without_fences(std::string_view line) {
  for (const std::string_view fence : {"```", "~~~"}) {
    if (starts_with(line, fence)) line = contains(line, " ") ? trim(line.substr(fence.size())) : "";
    if (ends_with(line, fence)) line = trim(line.substr(0, line.size() - fence.size()));
  }
  return line;
}

bool opens_a_table(std::string_view line) {
  return starts_with(line, "+---") || starts_with(line, "=====") || starts_with(line, "-----") ||
         ends_with(line, "Profiling result:");
}

/// Ranks write their tables and tracebacks at the same time. Each then comes out in one piece, where it began.
void untangle(std::vector<LinePrefixes::Line>& lines) {
  constexpr std::ptrdiff_t reach = 2000;
  for (auto line = lines.begin(); line != lines.end();) {
    const bool is_a_traceback = starts_with(line->text, "Traceback (most");
    if (line->writer.empty() || (!is_a_traceback && !opens_a_table(line->text))) {
      ++line;
      continue;
    }
    const auto is_its = [writer = line->writer](const LinePrefixes::Line& other) { return other.writer == writer; };
    const auto last = line + std::min(reach, lines.end() - line);
    // No error is moved ahead of another rank's, but for the one that ends this traceback.
    auto end = std::find_if(line + 1, last, [&](const LinePrefixes::Line& other) {
      return is_its(other) && (contains(other.text, "Error: ") || starts_with(other.text, "Traceback (most"));
    });
    if (is_a_traceback && end != last && contains(end->text, "Error: ")) ++end;
    line = std::stable_partition(line, end, is_its);
  }
}

}  // namespace

std::string clean_pasted_text(std::string_view text, LinePrefixes& prefixes) {
  const auto plain = plain_characters(text);
  auto lines = prefixes.take_off(split(plain, '\n'));
  untangle(lines);
  std::string clean;
  clean.reserve(plain.size() + 1);
  for (const auto& line : lines) {
    if (const auto content = without_fences(line.text); !content.empty()) clean.append(content).append("\n");
  }
  return clean;
}

std::string clean_pasted_text(std::string_view text) {
  LinePrefixes prefixes;
  return clean_pasted_text(text, prefixes);
}

}  // namespace gpudiag
