#pragma once

#include <string>
#include <vector>

namespace gpudiag {

/// What identifies a machine and its user, and so must not be in a report that is posted.
struct PrivateNames {
  std::vector<std::string> hosts;
  std::vector<std::string> users;
  std::vector<std::string> homes;
  std::vector<std::string> secrets;
};

}  // namespace gpudiag
