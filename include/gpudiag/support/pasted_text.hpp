#pragma once

#include <string>
#include <string_view>

#include "gpudiag/support/line_prefixes.hpp"

namespace gpudiag {

/// Undoes what terminals, forums and log collectors do to text. Each line of the result is trimmed, ends in "\n",
/// and has lost its colour codes, odd spaces and prefixes.
std::string clean_pasted_text(std::string_view text);
/// For each piece of a long text.
std::string clean_pasted_text(std::string_view text, LinePrefixes& prefixes);

}  // namespace gpudiag
