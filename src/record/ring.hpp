#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "gpudiag/model/time.hpp"
#include "pieces.hpp"

namespace gpudiag {

/// Knows when each part of a recording was written, and under --keep drops what lies between its start and its last
/// seconds. gpudiag's own blocks are in memory, and the tracers' in their files.
class Ring {
 public:
  Ring(const Pieces& pieces, std::optional<Time> keep, std::uint64_t max_bytes)
      : pieces_(pieces), keep_(keep), max_bytes_(max_bytes) {}

  void add(std::string own_blocks);
  /// Sees how the files have grown, and drops what has expired. Gives the size of all that is left.
  std::uint64_t turn();
  /// What has been written so far is the start, which is never dropped.
  void end_the_start();
  /// The command has ended, so nothing grows older, however long gpudiag still takes.
  void stop_the_clock();
  /// What is written after that moment does not expire.
  void spare_from(Time moment) { spared_from_ = moment; }
  std::string own_blocks() const;
  /// gpudiag's first blocks, and all that was written after that moment.
  std::string since(Time moment) const;

 private:
  struct File {
    std::deque<std::pair<Time, std::uint64_t>> sizes;
    Time grew{};
    bool of_the_start = false;
  };

  /// It sorts after the start, whose allocations it may free, and before all that follows.
  fs::path carried_file_of(const fs::path& segment) const;
  void drop_files(Time before, std::uint64_t bytes);

  const Pieces& pieces_;
  std::optional<Time> keep_;
  std::uint64_t max_bytes_;
  Time spared_from_ = Time::max(), stopped_at_ = Time::max();
  bool start_ended_ = false;
  std::string first_, carried_;
  std::deque<std::pair<Time, std::string>> own_;
  std::size_t own_of_the_start_ = 0;
  std::map<fs::path, File> files_;
  std::set<std::string> failed_;  ///< Pieces.
};

}  // namespace gpudiag
