#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gpudiag/sandbox/overlay.hpp"
#include "tracee.hpp"

namespace gpudiag {

/// Makes the listing of a real folder that of the overlay. The kernel lists the real entries, of which the hidden
/// ones are taken out; at their end, the added ones follow.
class Listings {
 public:
  explicit Listings(Overlay& overlay) : overlay_(overlay) {}

  /// At the return of getdents64, or of the older getdents.
  void correct(Tracee& tracee, const Tracee& at_entry, const std::string& folder);

 private:
  /// A listing that has begun. Its added entries are looked up at the end of the real ones.
  struct Open {
    bool has_added = false;
    std::vector<std::string> added{};
  };

  std::string without_hidden(std::string_view entries, const std::string& folder, bool old_format);
  std::string next_added(Open& listing, const std::string& folder, std::size_t room, bool old_format);

  Overlay& overlay_;
  std::map<std::pair<std::string, int>, Open> open_;  ///< By folder and descriptor.
};

}  // namespace gpudiag
