#include "gpudiag/import/trace_json.hpp"

#include "any_events.hpp"
#include "gpudiag/import/json_repair.hpp"
#include "trace_handler.hpp"
#include "trace_segments.hpp"

namespace gpudiag {
namespace {

using Handler = trace_json::TraceHandler<AnyEvents>;

/// The repaired text, as RapidJSON reads it. A clean segment is left out, and its events are added directly.
class RepairedStream {
 public:
  using Ch = char;

  RepairedStream(InputStream& input, const Handler& handler, AnyEvents& events)
      : segments_(input), handler_(handler), events_(events) {
    refill();
  }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (next_ != end_ && ++next_ == end_) refill();
    return taken;
  }
  std::size_t Tell() const { return offset_ + static_cast<std::size_t>(next_ - chunk_.data()); }
  static char* PutBegin() { return nullptr; }
  static void Put(char /*unused*/) {}
  static std::size_t PutEnd(char* /*unused*/) { return 0; }

  /// Whether no more than a cut-off word is left.
  bool near_end() {
    constexpr int longest_word = 16;
    stopped_ = true;
    for (int i = 0; i < longest_word; ++i) Take();
    return next_ == end_;
  }
  std::size_t repairs() const { return repair_.repairs(); }

 private:
  void refill() {
    offset_ += chunk_.size();
    for (chunk_.clear(); chunk_.empty() && !ended_;) {
      const auto& segment = segments_.next();
      ended_ = segment.size == 0;
      if (segment.is_clean && !stopped_ && handler_.is_between_events() && !repair_.in_string()) {
        for (const auto& event : segment.events) events_.add(event);
        offset_ += segment.size;
        continue;
      }
      chunk_ = repair_.feed(join(segment.chunks, ""));
      if (segment.ends_after_event) chunk_ += repair_.feed("");
    }
    next_ = chunk_.c_str();
    end_ = next_ + chunk_.size();
  }

  trace_json::Segments segments_;
  const Handler& handler_;
  AnyEvents& events_;
  JsonRepair repair_;
  std::string chunk_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::size_t offset_ = 0;
  bool ended_ = false;
  bool stopped_ = false;
};

}  // namespace

bool import_trace_json(InputStream& input, Assembler& assembler) {
  AnyEvents events(assembler);
  Handler handler(events);
  RepairedStream stream(input, handler, events);
  constexpr unsigned flags = trace_json::parser_flags | rapidjson::kParseStopWhenDoneFlag;
  const auto result = rapidjson::Reader().Parse<flags>(stream, handler);
  if (result.IsError()) {
    const auto what =
        stream.near_end() ? std::string("cut short") : format("damaged near byte {}", result.Offset());
    if (events.count() == 0) throw InputError(format("its JSON is {}, before any trace event.", what));
    assembler.note_gap(format("The trace is {}, after {}.", what, counted(events.count(), "event")),
                       "Copy it again, or let the profiler finish writing before the program exits.");
  }
  if (!handler.found_events()) return false;
  events.finish();
  if (const auto repairs = stream.repairs()) assembler.evidence().capture.repaired["invalid JSON"] += repairs;
  return true;
}

}  // namespace gpudiag
