#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpudiag/model/report.hpp"

namespace gpudiag {

/// Takes out of text what should not be posted: user and host names, home paths, GPU UUIDs and serials, secrets,
/// and the values of variables that are not CUDA's.
class Redactor {
 public:
  /// `hosts` are those of the recordings. This machine's own names and secrets are always taken out too.
  explicit Redactor(const std::set<std::string>& hosts);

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

/// The one pass that every format's text goes through. Gives the redactor, with what it has learned.
Redactor redact(Report& report);

}  // namespace gpudiag
