#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gpudiag {

/// Takes off what CI servers, launchers, containers and quoting put before each line of a program's output.
class LinePrefixes {
 public:
  struct Line {
    std::string_view text;
    std::string_view writer;  ///< The rank, host or container that its prefix named, if any.
  };

  /// Of the next lines of one text.
  std::vector<Line> take_off(const std::vector<std::string_view>& lines);

 private:
  void learn_hosts(const std::vector<std::string_view>& lines);
  Line unwrapped(std::string_view line);

  std::set<std::string, std::less<>> hosts_;
  /// Under a heading whose first column is the time: whether a clock stood before that heading too.
  std::optional<bool> clock_before_time_column_;
};

}  // namespace gpudiag
