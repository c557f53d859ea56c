#pragma once

#include <string_view>

#include "gpudiag/model/bisection.hpp"
#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

/// Fills in the first and last error lines of a process's output, and what it says is missing.
/// They hold no secret, nor any of those that are given.
void read_errors(std::string_view output, const std::vector<std::string>& secrets, Failure& failure);

/// The user's last frame in the Python traceback that ends before line `end`.
std::optional<Site> site_in_traceback(const std::vector<std::string_view>& lines, std::size_t end);

/// The indices of the lines that `read_errors` goes by.
std::vector<std::size_t> lines_that_tell_why(const std::vector<std::string_view>& lines);

}  // namespace gpudiag
