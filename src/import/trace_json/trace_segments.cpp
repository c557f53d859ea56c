#include "trace_segments.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "trace_handler.hpp"

namespace gpudiag::trace_json {
namespace {

constexpr std::size_t segment_bytes = std::size_t{1} << 20U;

struct EventList {
  std::vector<TraceEvent>& events;

  void add(const TraceEvent& event) const { events.push_back(event); }
  // These are never inside the list of events.
  void add_device(const std::map<std::string, std::string>& /*properties*/) const {}
  void set_rank(int /*rank*/) const {}
  void set_world_size(int /*size*/) const {}
  void set_origin(Time /*origin*/) const {}
};

/// With the parser and its handler inlined, it takes an eighth less time.
[[gnu::flatten]] Segment parse(Segment segment) {
  constexpr std::size_t padding = 32;  // The parser reads sixteen bytes at a time.
  auto& text = segment.parsed;
  text.reserve(std::max(segment.size + padding + 1, 2 * segment_bytes));
  text.assign(1, '[');
  for (const auto& chunk : segment.chunks) text.insert(text.end(), chunk.begin(), chunk.end());
  text.back() = ']';
  text.resize(text.size() + padding);
  segment.events.clear();
  EventList list{segment.events};
  TraceHandler handler(list);
  rapidjson::InsituStringStream stream(text.data());
  try {
    segment.is_clean =
        !rapidjson::Reader().Parse<parser_flags | rapidjson::kParseInsituFlag>(stream, handler).IsError() &&
        stream.Tell() == text.size() - padding;
  } catch (const InputError&) {
    segment.is_clean = false;  // The other parser will say why.
  }
  return segment;
}

/// Where the last "}," that a "{" follows ends; 0 if there is none.
std::size_t last_event_end(std::string_view text) {
  for (auto at = text.rfind("},"); at != std::string_view::npos && at > 0; at = text.rfind("},", at - 1)) {
    if (starts_with(trim(text.substr(at + 2, 64)), "{")) return at + 2;
  }
  return 0;
}

}  // namespace

Segment Segments::cut() {
  // Its buffers are taken over, since new ones would have to be faulted in.
  Segment segment{{}, rest_.size(), false, false, std::move(latest_.parsed), std::move(latest_.events)};
  segment.chunks.push_back(std::exchange(rest_, {}));
  while (segment.size < segment_bytes && !ended_) {
    const auto& chunk = segment.chunks.emplace_back(input_.next());
    ended_ = chunk.empty();
    segment.size += chunk.size();
  }
  auto& last = segment.chunks.back();
  if (const auto end = last_event_end(last)) {
    rest_ = last.substr(end);
    last.resize(end);
    segment.size -= rest_.size();
    segment.ends_after_event = true;
  }
  return segment;
}

const Segment& Segments::next() {
  // Fewer would leave a core idle between two segments, and each takes some megabytes.
  constexpr std::size_t ahead = 6;
  while (coming_.size() < ahead && !ended_) {
    auto segment = cut();
    const bool may_be_clean = std::exchange(after_event_, segment.ends_after_event) && after_event_;
    coming_.push_back(std::async(
        may_be_clean ? std::launch::async : std::launch::deferred,
        may_be_clean ? parse : +[](Segment as_it_is) { return as_it_is; }, std::move(segment)));
  }
  if (coming_.empty()) return latest_ = {};
  latest_ = coming_.front().get();
  coming_.pop_front();
  return latest_;
}

}  // namespace gpudiag::trace_json
