#pragma once

#include <string_view>

namespace gpudiag {

/// Whether a word is a secret wherever it stands: by the prefix that its issuer gives it, or by its randomness.
bool looks_like_a_token(std::string_view word);

/// Whether a URL's host, or a part of its path, says that the rest of it is a webhook's secret.
bool marks_a_webhook(std::string_view part);
/// Whether a word that follows a secret's name goes on with a sentence, as in "HF_TOKEN is not set".
bool is_prose(std::string_view word);
/// Whether a word only leads from one column of a table to the next.
bool is_table_rule(std::string_view word);

/// A common tool that takes a secret in a place whose name does not say so.
struct SecretPlace {
  std::string_view tools;    ///< Separated by spaces, like the lists below.
  std::string_view command;  ///< A word that must come first; empty if none.
  std::string_view options;  ///< The secret follows one, or is attached to it. Without any, it is an operand.
  bool attached_only = false;
  int operands_before = 0;
};

/// Null if `tool` is not known.
const SecretPlace* secret_place_of(std::string_view tool);

/// Whether `word` is one of the words of `list`.
bool listed(std::string_view list, std::string_view word);

}  // namespace gpudiag
