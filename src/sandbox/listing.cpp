#include "listing.hpp"

#include <dirent.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace gpudiag {
namespace {

// The older format has the type in an entry's last byte, and its name where the newer has the type.
std::size_t name_offset(bool old_format) {
  return old_format ? offsetof(dirent64, d_type) : offsetof(dirent64, d_name);
}
char& type_in(std::string& entry, bool old_format) {
  return old_format ? entry.back() : entry[offsetof(dirent64, d_type)];
}

std::string entry_for(const std::string& name, const struct stat& status, bool old_format) {
  constexpr std::size_t alignment = 8;
  dirent64 head{};
  head.d_ino = status.st_ino;
  head.d_reclen = (offsetof(dirent64, d_name) + name.size() + alignment) / alignment * alignment;
  std::string entry(head.d_reclen, '\0');
  std::memcpy(entry.data(), &head, offsetof(dirent64, d_type));
  entry.replace(name_offset(old_format), name.size(), name);
  type_in(entry, old_format) = static_cast<char>(IFTODT(status.st_mode));
  return entry;
}

}  // namespace

std::string Listings::without_hidden(std::string_view entries, const std::string& folder, bool old_format) {
  std::string kept;
  while (entries.size() > offsetof(dirent64, d_name)) {
    std::uint16_t length = 0;
    std::memcpy(&length, entries.data() + offsetof(dirent64, d_reclen), sizeof length);
    if (length <= offsetof(dirent64, d_name) || length > entries.size()) break;
    std::string entry(entries.substr(0, length));
    entries.remove_prefix(length);
    const char* name = entry.c_str() + name_offset(old_format);
    if (overlay_.hides(fs::path(folder) / name)) {
      struct stat status {};
      const fs::path mirror = overlay_.mirror_of(folder);
      if (mirror.empty() || lstat((mirror / name).c_str(), &status) != 0) continue;
      type_in(entry, old_format) = static_cast<char>(IFTODT(status.st_mode));
    }
    kept += entry;
  }
  return kept;
}

std::string Listings::next_added(Open& listing, const std::string& folder, std::size_t room, bool old_format) {
  if (!std::exchange(listing.has_added, true)) listing.added = overlay_.added_to(folder);
  std::string entries;
  for (; !listing.added.empty(); listing.added.pop_back()) {
    struct stat status {};
    if (lstat((fs::path(overlay_.mirror_of(folder)) / listing.added.back()).c_str(), &status) != 0) continue;
    const auto entry = entry_for(listing.added.back(), status, old_format);
    if (entries.size() + entry.size() > room) break;
    entries += entry;
  }
  return entries;
}

void Listings::correct(Tracee& tracee, const Tracee& at_entry, const std::string& folder) {
  if (tracee.result() < 0) return;
  const std::pair key(folder + "\n" + std::to_string(tracee.thread()), static_cast<int>(at_entry.argument(0)));
  const Address buffer = at_entry.argument(1);
  const bool old_format = at_entry.number() != SYS_getdents64;
  std::string listed, entries;
  if (tracee.result() > 0) {
    open_[key] = {};
    listed = Memory(tracee.thread()).bytes(buffer, static_cast<std::size_t>(tracee.result()));
    entries = without_hidden(listed, folder, old_format);
    // No entries would mean the end.
    if (entries.empty() && !listed.empty()) return tracee.repeat(at_entry);
  } else if (const auto listing = open_.find(key); listing != open_.end()) {
    entries = next_added(listing->second, folder, static_cast<std::uint32_t>(at_entry.argument(2)), old_format);
    if (listing->second.added.empty()) open_.erase(listing);
  }
  if (entries != listed)
    tracee.set_result(tracee.write(buffer, entries) ? static_cast<long>(entries.size()) : -EFAULT);
}

}  // namespace gpudiag
