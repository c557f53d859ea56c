#include "gpudiag/support/error_output.hpp"

#include "gpudiag/model/stack.hpp"
#include "gpudiag/support/pasted_text.hpp"
#include "gpudiag/support/secrets.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

bool is_a_frame(std::string_view line) {
  // A log in JSON has a whole traceback on one line.
  return contains(line, "File \"") && contains(line, "\", line ") && !contains(line, "Error: ");
}

bool tells_of_an_error(std::string_view line) {
  const auto lower = lower_case(line);
  if (is_a_frame(line) || contains(lower, "warning") || contains(lower, "no error") || contains(lower, " 0 errors"))
    return false;
  for (const char* sign :
       {"error",     "exception",        "fatal",   "fail",      "abort",     "cannot",  "can't",  "could not",
        "unable to", "invalid",          "unknown", "unrecogni", "not found", "no such", "denied", "segmentation",
        "assert",    "terminate called", "usage:",  "illegal"}) {
    if (contains(lower, sign)) return true;
  }
  return false;
}

/// A traceback quotes the code below each frame, if it can find it. The exception's name follows the last.
bool is_source_code(const std::vector<std::string_view>& lines, std::size_t i) {
  if (i == 0 || !is_a_frame(lines[i - 1])) return false;
  const auto line = trim(lines[i].substr(starts_with(lines[i], "[") ? lines[i].find(' ') + 1 : 0));
  const auto name = line.substr(0, line.find(':'));
  return name.find_first_of(" (=") != std::string_view::npos ||
         !(contains(name, "Error") || contains(name, "Exception"));
}

std::string_view without_quotes(std::string_view text) {
  const auto start = std::min(text.size(), text.find_first_not_of(" '\"`"));
  return text.substr(start, text.find_first_of("'\"", start) - start);
}

std::string_view missing_in(std::string_view line) {
  for (const char* before : {"No module named ", "No such file or directory: ", "can't open file "}) {
    if (const auto name = after(line, before)) return without_quotes(*name);
  }
  for (const char* behind :
       {": cannot open shared object file", ": No such file or directory", ": command not found", ": not found"}) {
    if (const auto end = line.find(behind); end != std::string_view::npos)
      return without_quotes(line.substr(0, end).substr(line.substr(0, end).rfind(' ') + 1));
  }
  return "";
}

}  // namespace

std::vector<std::size_t> lines_that_tell_why(const std::vector<std::string_view>& lines) {
  std::optional<std::size_t> first, last, missing, last_of_all;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!trim(lines[i]).empty()) last_of_all = i;
    if (!tells_of_an_error(lines[i]) || is_source_code(lines, i)) continue;
    last = i;
    if (!first) first = i;
    if (!missing && !missing_in(lines[i]).empty()) missing = i;
  }
  if (!first) return last_of_all ? std::vector{*last_of_all} : std::vector<std::size_t>();
  return {*first, missing.value_or(*first), *last};
}

std::optional<Site> site_in_traceback(const std::vector<std::string_view>& lines, std::size_t end) {
  constexpr std::size_t longest_traceback = 400;
  for (auto i = end; i-- > 0 && end - i < longest_traceback && !contains(lines[i], "Traceback (most");) {
    const auto rest = after(lines[i], "File \"").value_or("");
    const auto file = rest.substr(0, rest.find('"'));
    const auto line = leading_number(after(rest, "\", line ").value_or(""));
    if (line > 0 && line < 1e9 && !is_library_script(file))
      return Site{std::string(trim(after(rest, ", in ").value_or(""))), std::string(file), static_cast<int>(*line)};
  }
  return std::nullopt;
}

void read_errors(std::string_view output, const std::vector<std::string>& secrets, Failure& failure) {
  const auto text = clean_pasted_text(std::string(output));
  const auto lines = split(text, '\n');
  const auto telling = lines_that_tell_why(lines);
  if (telling.empty()) return;
  for (const auto line : telling) {
    if (failure.missing.empty() && tells_of_an_error(lines[line]))
      failure.missing = without_secrets(missing_in(lines[line]), secrets);
  }
  const auto first = trim(lines[telling.front()]), last = trim(lines[telling.back()]);
  failure.first_error = abridged(without_secrets(first, secrets));
  if (last != first) failure.last_error = abridged(without_secrets(last, secrets));
}

}  // namespace gpudiag
