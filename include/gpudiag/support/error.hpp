#pragma once

#include <stdexcept>

namespace gpudiag {

/// Bad arguments or unreadable input. The message says what happened, to what, and what to do next.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gpudiag
