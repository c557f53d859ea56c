#include "ring.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "carry_over.hpp"
#include "gpudiag/support/clock.hpp"
#include "gpudiag/system/process/procfs.hpp"
#include "gpudiag/wire/tracer_control.hpp"

namespace gpudiag {
namespace {

/// Nobody asks for more than this much of the recent past.
constexpr Time remembered = 60s;
/// A worker can be started again, and fail, for ever.
constexpr std::size_t most_failed = 16;
constexpr std::uint64_t largest_start = 4 << 20;

std::uint64_t size_of(const fs::path& file) {
  std::error_code error;
  const auto size = fs::file_size(file, error);
  return error ? 0 : size;
}

}  // namespace

void Ring::add(std::string own_blocks) {
  if (first_.empty()) return static_cast<void>(first_ = std::move(own_blocks));
  if (!own_blocks.empty()) own_.emplace_back(monotonic_now(), std::move(own_blocks));
}

void Ring::end_the_start() {
  if (std::exchange(start_ended_, true)) return;
  own_of_the_start_ = own_.size();
  for (auto& [path, file] : files_) file.of_the_start = true;
}

void Ring::stop_the_clock() { stopped_at_ = monotonic_now(); }

std::uint64_t Ring::turn() {
  const Time now = monotonic_now();
  std::uint64_t bytes = first_.size() + carried_.size();
  for (const auto& [time, blocks] : own_) bytes += blocks.size();
  for (const auto& path : pieces_.files()) {
    auto& file = files_[path];
    const auto size = size_of(path);
    bytes += size;
    if (file.sizes.empty() || file.sizes.back().second != size) file.sizes.emplace_back(file.grew = now, size);
    while (file.sizes.size() > 1 && file.sizes[1].first < now - remembered) file.sizes.pop_front();
  }
  if (!keep_) return bytes;
  if (bytes > std::min(largest_start, max_bytes_ / 4)) end_the_start();
  if (!start_ended_) return bytes;
  const auto first = [&] { return own_.begin() + static_cast<std::ptrdiff_t>(own_of_the_start_); };
  const Time expired = std::min(std::min(now, stopped_at_) - *keep_, spared_from_);
  for (; first() != own_.end() && first()->first < expired; own_.erase(first()))
    carried_ += carry_over(first()->second, carried_.size());
  drop_files(expired, bytes);
  return 0;
}

fs::path Ring::carried_file_of(const fs::path& segment) const {
  const auto piece = piece_of(segment);
  auto name = piece + segment_mark + "000000000";
  for (auto file = files_.lower_bound(segment.parent_path() / name);
       file != files_.end() && file->second.of_the_start && piece_of(file->first) == piece; ++file)
    name = file->first.stem().string() + "carried";
  return segment.parent_path() / (name + ".gpudiag");
}

void Ring::drop_files(Time before, std::uint64_t bytes) {
  for (auto file = files_.begin(); file != files_.end();) {
    const auto& path = file->first;
    const auto next = std::next(file);
    const auto carried = carried_file_of(path);
    const bool is_last = next == files_.end() || piece_of(next->first) != piece_of(path);
    const auto process = is_last ? process_status(std::atoi(path.filename().c_str())) : std::nullopt;
    const bool expired = file->second.grew < before || (bytes > max_bytes_ / 2 && !is_last);
    // Of a process that began after the start and has ended, nothing stays, unless it failed.
    const bool stays = path == carried && (!is_last || failed_.count(piece_of(path)) != 0 ||
                                           files_.count(path.parent_path() / (piece_of(path) + ".gpudiag")) != 0);
    if (file->second.of_the_start || !expired || stays || (process && process->state != 'Z')) {
      ++file;
      continue;
    }
    const auto blocks = path == carried ? "" : carry_over(read_file(path).value_or(""), size_of(carried));
    if (failed_.size() < most_failed && holds_a_failure(blocks)) failed_.insert(piece_of(path));
    if (!blocks.empty())
      write_all(Descriptor(open(carried.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)).get(), blocks);
    bytes -= std::min(bytes, size_of(path));
    unlink(path.c_str());
    file = files_.erase(file);
  }
}

std::string Ring::own_blocks() const {
  auto blocks = first_ + carried_;
  for (const auto& [time, more] : own_) blocks += more;
  return blocks;
}

std::string Ring::since(Time moment) const {
  auto blocks = first_;
  for (const auto& [time, more] : own_) blocks += time >= moment ? more : "";
  for (const auto& [path, file] : files_) {
    const auto later =
        std::find_if(file.sizes.begin(), file.sizes.end(), [&](const auto& size) { return size.first >= moment; });
    if (later == file.sizes.end()) continue;
    const auto from = later == file.sizes.begin() ? 0 : std::prev(later)->second;
    const auto had = blocks.size();
    blocks.resize(had + size_of(path) - std::min(from, size_of(path)));
    const auto count = pread(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), blocks.data() + had,
                             blocks.size() - had, static_cast<off_t>(from));
    blocks.resize(had + static_cast<std::size_t>(std::max<ssize_t>(0, count)));
  }
  return blocks;
}

}  // namespace gpudiag
