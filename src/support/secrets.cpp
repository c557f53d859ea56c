#include "gpudiag/support/secrets.hpp"

#include <utility>

#include "gpudiag/support/text.hpp"

namespace gpudiag {

bool names_a_secret(std::string_view name) {
  auto lower = lower_case(name);
  std::replace_if(
      lower.begin(), lower.end(), [](char c) { return c < 'a' || c > 'z'; }, ' ');
  for (const auto word : words(lower)) {
    for (const char* secret : {"token", "key", "secret", "password", "passwd", "passphrase", "credential",
                               "credentials", "authorization"}) {
      if (ends_with(word, secret)) return true;
    }
    if (word == "auth" || word == "pass" || word == "pwd" || word == "sig" || word == "signature") return true;
  }
  return false;
}

namespace {

constexpr std::string_view mask = "***";

bool looks_like_a_token(std::string_view word) {
  constexpr std::size_t shortest = 20;
  for (const char* prefix :
       {"hf_", "sk-", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "nvapi-", "eyJ"}) {
    if (starts_with(word, prefix) && word.size() >= shortest && !contains(word, "/")) return true;
  }
  return false;
}

/// Masks the user and password of "scheme://user:password@host".
std::string without_login(std::string text) {
  for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    at += 3;
    const auto login = std::string_view(text).substr(at, text.find_first_of("/ ", at) - at).rfind('@');
    if (login != std::string::npos) text.replace(at, login, mask);
  }
  return text;
}

/// Masks one argument, which may itself be a script for `sh -c`, a URL or JSON. `due` says that the word before
/// named a secret.
std::string masked(std::string_view text, bool& due) {
  constexpr std::string_view separators = " \t\n=:&?;,\"'{}";
  std::string result;
  while (!text.empty()) {
    const auto gap = text.substr(0, text.find_first_not_of(separators));
    result += gap;
    text.remove_prefix(gap.size());
    if (text.empty()) break;
    const bool quoted = ends_with(gap, "\"") || ends_with(gap, "'");
    const auto value_ends = quoted ? gap.substr(gap.size() - 1) : " \t\n&;\"'";
    const auto word = text.substr(0, text.find_first_of(due ? value_ends : separators));
    text.remove_prefix(word.size());
    const bool hide = (due && !starts_with(word, "--")) || looks_like_a_token(word);
    result += hide ? mask : word;
    const bool assigned =
        starts_with(text, "=") || (starts_with(text, ":") && !starts_with(text, "::")) || starts_with(text, "\":");
    due = word == "Bearer" || word == "Basic" ||
          (!hide && (assigned || starts_with(word, "-")) && names_a_secret(word));
  }
  return result;
}

}  // namespace

std::vector<std::string> mask_secrets(const std::vector<std::string>& arguments) {
  std::vector<std::string> safe;
  bool due = false;
  for (const auto& argument : arguments) {
    const auto name = std::string_view(argument).substr(0, argument.find('='));
    if (std::exchange(due, false) && !starts_with(argument, "--")) {
      safe.emplace_back(mask);
    } else if (name.size() < argument.size() && starts_with(name, "-") && !contains(name, " ") &&
               names_a_secret(name)) {
      safe.push_back(std::string(name).append("=").append(mask));
    } else {
      safe.push_back(masked(without_login(argument), due));
    }
  }
  return safe;
}

}  // namespace gpudiag
