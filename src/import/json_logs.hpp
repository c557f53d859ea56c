#pragma once

#include <string>
#include <string_view>

// A program's output, as it is kept inside JSON.
namespace gpudiag {

/// Replaces each record of Docker's log, or of `journalctl -o json`, by its text. Other lines stay.
std::string without_json_records(std::string_view lines);

bool opens_a_notebook(std::string_view head);
/// What its cells printed and raised. Throws InputError if it is damaged.
std::string outputs_of_notebook(std::string_view json);

}  // namespace gpudiag
