#pragma once

#include <string>

namespace gpudiag {

/// Copies one file, link or pipe, or makes one empty folder, with the owner, mode and times of `from`.
/// Gives 0 or an errno. Throws Overlay::NoRoom rather than fill a disk.
int copy_entry(const std::string& from, const std::string& to, bool with_content);

}  // namespace gpudiag
