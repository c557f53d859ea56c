#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

struct StackFrame : Site {
  std::string module;  ///< The executable or library; empty for a Python frame.
  bool python = false;
};

/// The frame that the user would edit: the innermost that is not CUDA's, a framework's or the compiler's own.
/// `stack` has its innermost frame first.
std::optional<Site> choose_site(const std::vector<StackFrame>& stack);

/// Below the user's own frame, the innermost one of a library that is more than plumbing: a model's or a trainer's.
std::optional<Site> choose_detail(const std::vector<StackFrame>& stack);

/// The framework, library or program that made the call: "Triton", "libcudnn.so.9". Empty if unknown.
std::string calling_library(const std::vector<StackFrame>& stack);

/// The installed package that holds this file, or nothing. The folders above it, which may be named after a
/// framework too, do not count.
std::string_view package_of(std::string_view file);

/// Whether this Python file belongs to an installed package or to Python itself.
bool is_library_script(std::string_view file);

/// The readable form of a mangled C++ name; any other name is left as it is.
std::string demangled(const std::string& name);

}  // namespace gpudiag
