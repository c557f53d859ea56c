#include "upper_folders.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "gpudiag/model/time.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

/// Reads names until gpudiag has ended, in whatever way.
void remove_when_told(int socket) {
  setsid();
  std::string names;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(socket, chunk.data(), chunk.size())) > 0;)
    names.append(chunk.data(), static_cast<std::size_t>(count));
  // A command that is killed with gpudiag may still have a call under way.
  constexpr int attempts = 5;
  for (const auto name : split(names, '\0')) {
    std::error_code ignored;
    for (int attempt = 0; attempt < attempts && fs::exists(name, ignored); ++attempt) {
      std::this_thread::sleep_for(attempt * 100ms);
      remove_tree(name);
    }
  }
}

/// The temporary folders on that device, then the folder's own ancestors from the top, then any temporary one.
std::vector<fs::path> places_for(dev_t device, const fs::path& folder) {
  const auto temporary = folders_beside_a_command();
  auto places = temporary;
  if (const auto cache = user_folder("XDG_CACHE_HOME", ".cache")) places.push_back(*cache);
  fs::path ancestor;
  for (const auto& part : folder) places.push_back(ancestor /= part);
  const auto is_elsewhere = [&](const fs::path& place) {
    struct stat status {};
    return stat(place.c_str(), &status) != 0 || status.st_dev != device;
  };
  places.erase(std::remove_if(places.begin(), places.end(), is_elsewhere), places.end());
  places.insert(places.end(), temporary.begin(), temporary.end());
  return places;
}

}  // namespace

void remove_tree(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(fs::symlink_status(path, ignored))) {
    chmod(path.c_str(), S_IRWXU);
    const std::vector<fs::path> entries(fs::directory_iterator(path, ignored), {});
    for (const auto& entry : entries) remove_tree(entry);
  }
  fs::remove(path, ignored);
}

UpperFolders::UpperFolders() : cleaner_(remove_when_told) {}

UpperFolders::~UpperFolders() {
  for (const auto& [device, folder] : folders_) remove_tree(folder.top);
}

const UpperFolders::Folder* UpperFolders::make(dev_t device, const fs::path& folder) {
  if (const auto found = folders_.find(device); found != folders_.end()) return &found->second;
  for (const auto& place : places_for(device, folder)) {
    std::error_code error;
    auto top = (fs::canonical(place, error) / ".gpudiag-XXXXXX").string();
    if (error || mkdtemp(top.data()) == nullptr) continue;
    send(cleaner_.socket(), top.c_str(), top.size() + 1, MSG_NOSIGNAL);
    auto root = top;
    // Root's command may become another user, who must get through. Nobody else can learn the inner name.
    if (geteuid() == 0) {
      constexpr mode_t only_to_pass = 0711;
      root += "/XXXXXX";
      if (mkdtemp(root.data()) == nullptr) continue;
      chmod(top.c_str(), only_to_pass);
      chmod(root.c_str(), only_to_pass);
    }
    return &(folders_[device] = {top, root});
  }
  return nullptr;
}

}  // namespace gpudiag
