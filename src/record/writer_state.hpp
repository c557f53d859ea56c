#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "gpudiag/model/assembler.hpp"
#include "gpudiag/model/stack.hpp"
#include "gpudiag/record/symbols.hpp"

namespace gpudiag {

/// What a recording says of one process, apart from its work. It is read first, since the work refers to it.
struct WriterState {
  std::uint32_t pid = 0;
  std::uint32_t next_sequence = 0;
  bool blocks_missing = false;
  bool ended = false;
  std::multimap<std::string, std::string> facts;
  wire::Counters counters{};
  AddressSpace files;
  bool pytorch = false;
  std::map<wire::Number, std::string> uuids;
  std::map<wire::Number, wire::Number> stream_contexts;

  wire::Number launch_calls = 0;

  std::vector<std::string> all(const std::string& key) const {
    std::vector<std::string> values;
    for (auto [fact, end] = facts.equal_range(key); fact != end; ++fact) values.push_back(fact->second);
    return values;
  }
  bool has(const std::string& key) const { return facts.count(key) != 0; }
  std::string fact(const std::string& key) const { return has(key) ? facts.find(key)->second : ""; }
  std::optional<std::int64_t> number(const std::string& key) const {
    return has(key) ? std::optional<std::int64_t>(std::strtoll(fact(key).c_str(), nullptr, 10)) : std::nullopt;
  }
};

using Writers = std::map<std::uint64_t, WriterState>;
using Symbols = std::map<std::pair<std::string, wire::Number>, std::vector<Site>>;

/// Fills in the command, the machine's facts and the gaps in the capture.
void report_writer(const WriterState& writer, const WriterState* launcher, Assembler& assembler);

/// Keeps sums of a damaged file's numbers inside 64 bits; the assembler then refuses the record.
inline wire::Number bounded(wire::Number value) {
  constexpr wire::Number farthest = wire::Number{1} << 61;
  return std::clamp(value, -farthest, farthest - 1);
}

/// Turns the work records of one process into rows of the timeline.
class ProcessReader {
 public:
  /// `origin` is added to the process's monotonic times.
  ProcessReader(WriterState& writer, const Symbols& symbols, Time origin, Assembler& assembler);

  /// False if the block is malformed.
  bool read(const wire::Block& block);
  std::size_t untimed() const { return untimed_; }

 private:
  /// What a stack says.
  struct Place {
    Index site = none;
    std::string library;
    bool in_profiler = false;
    bool in_loader = false;
  };

  const Place& place_of(wire::Number stack);
  void read_observation(const wire::Block::Entry& entry);
  void read_allocation(const wire::Allocation& block);
  void read(const wire::Block::Entry& entry);
  void read_resource(const wire::Block::Entry& entry);
  void read_set_up(const wire::Block::Entry& entry);
  void add_set_up(Span span, SetUp::Kind kind, std::string_view library = "");
  void read_device(const wire::Block::Entry& entry);
  void read_frame(const wire::Block::Entry& entry);
  void read_with_stack(const wire::Block::Entry& entry);
  void read_kernel(const wire::Block::Entry& entry);
  void read_copy(const wire::Copy& copy);
  void note_clock(const wire::Clock& clock);
  void add(const wire::Placement& at, Operation operation);
  Index process();
  Index device(wire::Number id);
  Span boot_span(wire::BootTime start, wire::Number duration) const;
  Span cupti_span(wire::CuptiTime start, wire::Number duration) const;

  WriterState& writer_;
  const Symbols& symbols_;
  Time origin_;
  Assembler& assembler_;
  std::string input_;
  Index process_ = none;
  std::size_t untimed_ = 0;
  std::vector<wire::Number> clock_offsets_;  ///< CUPTI's clock minus the monotonic one: one for each step so far.
  wire::BootTime block_time_ = 0;
  std::map<wire::Number, std::vector<StackFrame>> stacks_;
  std::map<wire::Number, Place> places_;
  wire::Number allocated_ = 0;
  std::map<wire::Text, Call> block_calls_;
  std::map<wire::Text, StringId> block_kernel_names_;
};

}  // namespace gpudiag
