#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpudiag/model/private_names.hpp"
#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// Takes out of text what should not be posted: user and host names, home paths, GPU UUIDs and serials, secrets,
/// and the values of variables that are not CUDA's.
class Redactor {
 public:
  explicit Redactor(const PrivateNames& names);

  /// Notes the user names in the home paths of this text, so that they go wherever else they stand.
  void learn(std::string_view text);
  /// The variables in a piece of `advice` are gpudiag's own suggestions, and stay.
  std::string operator()(std::string_view text, bool advice = false) const;

 private:
  void add_name(const std::string& name, const char* stand_in);

  std::vector<std::string> homes_;
  std::vector<std::string> secrets_;
  std::map<std::string, const char*, std::greater<>> names_;  ///< A name comes before any that it begins with.
};

/// The one pass that every format's text goes through. It takes out `names`, and the hosts that the report is of.
/// Gives the redactor, with what it has learned.
Redactor redact(Report& report, PrivateNames names);

}  // namespace gpudiag
