// How an overlay resolves a path: one name at a time, as the kernel does.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "gpudiag/sandbox/overlay.hpp"
#include "gpudiag/support/text.hpp"
#include "upper_folders.hpp"

namespace gpudiag {
namespace {

constexpr int most_links = 40;

/// The next name to look up comes last.
void push_names(std::string_view path, std::vector<std::string>& names) {
  const auto parts = split(path, '/');
  std::for_each(parts.rbegin(), parts.rend(), [&](std::string_view name) {
    if (!name.empty()) names.emplace_back(name);
  });
}

/// A link in /proc leads to an open file itself, and its text may be no path. One that the command got open for
/// writing, such as its standard output, is meant to be written.
bool is_used_as_it_is(const Location& link, const std::string& text) {
  if (!starts_with(link.path, "/proc/") || !is_digit(link.path[std::string_view("/proc/").size()])) return false;
  const bool is_written = contains(link.path, "/fd/") && (link.mode & S_IWUSR) != 0;
  return is_written || !starts_with(text, "/") || ends_with(text, " (deleted)");
}

}  // namespace

Overlay::RealEntry Overlay::real_entry(const std::string& path) {
  if (const auto known = real_folders_.find(path); known != real_folders_.end()) return known->second;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return {0, 0, errno == ENOENT ? 0 : errno};
  const RealEntry entry{status.st_mode, status.st_dev};
  if (S_ISDIR(status.st_mode) && !starts_with(path, "/proc/")) real_folders_.emplace(path, entry);
  return entry;
}

bool Overlay::is_outside(const Location& folder, const std::string& path) const {
  if (folder.layer == Location::Layer::outside) return path != "/dev/shm";
  return path == "/dev" || path == "/proc" || path == "/sys" || let_through_.count(path) != 0;
}

Location Overlay::child_of(const Location& folder, std::string_view name) {
  using Layer = Location::Layer;
  Location child;
  child.path = (folder.path == "/" ? "" : folder.path) + "/" + std::string(name);
  child.parent_layer = folder.layer;
  child.device = child.parent_device = folder.device;
  child.rerouted = folder.layer == Layer::upper || hidden_.count(child.path) != 0;
  const auto real = child.rerouted ? RealEntry() : real_entry(child.path);
  const bool outside = is_outside(folder, child.path);
  if (!S_ISDIR(real.mode) && (folder.layer == Layer::upper || mirrors_.count(folder.path) != 0) && !outside) {
    if (struct stat status{}; lstat(upper_path(child).c_str(), &status) == 0) {
      child.layer = Layer::upper;
      child.mode = status.st_mode;
      child.rerouted = true;
      return child;
    }
  }
  child.mode = real.mode;
  child.error = real.error;
  child.layer = outside ? Layer::outside : child.exists() ? Layer::lower : Layer::missing;
  if (child.is_folder()) child.device = real.device;
  return child;
}

Location Overlay::find(const std::string& path, bool follow_last_link, int thread) {
  Location root;
  root.layer = Location::Layer::lower;
  root.path = "/";
  root.mode = S_IFDIR;
  root.device = root.parent_device = real_entry("/").device;
  std::vector<Location> trail{root};
  std::vector<std::string> names;
  const auto seen = seen_as(path);
  push_names(seen, names);
  bool rerouted = seen != path;
  const auto end_at = [&](Location location, int error) {
    location.error = error;
    location.rerouted = rerouted;
    return location;
  };
  for (int links = 0; !names.empty();) {
    const auto& folder = trail.back();
    if (!folder.is_folder()) {
      Location unreached;
      unreached.path = folder.path + "/" + join({names.rbegin(), names.rend()}, "/");
      return end_at(unreached, folder.exists() ? ENOTDIR : ENOENT);
    }
    auto name = std::move(names.back());
    names.pop_back();
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name == "." || name == "..") continue;
    const bool follows = follow_last_link || !names.empty();
    if (folder.path == "/proc" && (name == "self" || name == "thread-self") && follows && thread != 0)
      name = std::to_string(thread);
    auto child = child_of(folder, name);
    rerouted |= child.rerouted;
    if (child.error != 0) return end_at({}, child.error);
    if (!S_ISLNK(child.mode) || !follows) {
      trail.push_back(std::move(child));
      continue;
    }
    std::error_code error;
    const std::string text = fs::read_symlink(real_path(child), error);
    if (error || ++links > most_links) return end_at({}, error ? error.value() : ELOOP);
    if (is_used_as_it_is(child, text)) return end_at(child, names.empty() ? 0 : ENOTDIR);
    if (starts_with(text, "/")) trail.resize(1);
    const auto target = seen_as(text);
    rerouted |= target != text;
    push_names(target, names);
  }
  return end_at(trail.back(), 0);
}

std::string Overlay::upper_path(const Location& location) {
  const auto upper = uppers_->all().find(location.parent_device);
  return upper != uppers_->all().end() ? upper->second.root + location.path : "";
}

std::string Overlay::real_path(const Location& location) {
  const bool is_real = location.layer == Location::Layer::lower || location.layer == Location::Layer::outside;
  return is_real ? location.path : upper_path(location);
}

std::string Overlay::seen_as(const std::string& real_path) const {
  for (const auto& [device, upper] : uppers_->all()) {
    if (real_path == upper.root) return "/";
    if (starts_with(real_path, upper.root) && real_path[upper.root.size()] == '/')
      return real_path.substr(upper.root.size());
  }
  return real_path;
}

}  // namespace gpudiag
