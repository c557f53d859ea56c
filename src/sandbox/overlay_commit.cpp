// The one place where an overlay writes to the real files.
#include <unistd.h>

#include <cerrno>

#include "copy.hpp"
#include "gpudiag/sandbox/overlay.hpp"
#include "upper_folders.hpp"

namespace gpudiag {
namespace {

/// It appears whole or not at all.
void move_into_place(const std::string& upper, const std::string& real) {
  if (std::rename(upper.c_str(), real.c_str()) == 0 || errno != EXDEV) return;
  const auto draft = real + ".gpudiag-" + std::to_string(getpid());
  try {
    if (copy_entry(upper, draft, true) == 0 && std::rename(draft.c_str(), real.c_str()) != 0) unlink(draft.c_str());
  } catch (const Overlay::NoRoom&) {
    return;  // The next run then shows that it is missing.
  }
}

}  // namespace

void Overlay::commit(const std::function<bool(const std::string&)>& may_replace) {
  for (const auto& [device, upper] : uppers_->all()) {
    std::error_code ignored;
    const std::vector<fs::path> entries(
        fs::recursive_directory_iterator(upper.root, fs::directory_options::skip_permission_denied, ignored), {});
    for (const auto& entry : entries) {
      const auto real = seen_as(entry);
      const auto type = fs::symlink_status(entry, ignored).type();
      const bool exists = fs::exists(fs::symlink_status(real, ignored));
      if (type == fs::file_type::directory && !exists) copy_entry(entry, real, false);
      if ((type == fs::file_type::regular || type == fs::file_type::symlink) && (!exists || may_replace(real)))
        move_into_place(entry, real);
    }
  }
  discard([](const std::string&) { return Keep::none; });
}

}  // namespace gpudiag
