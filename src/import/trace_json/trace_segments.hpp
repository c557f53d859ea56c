#pragma once

#include <deque>
#include <future>
#include <string>
#include <vector>

#include "gpudiag/import/input.hpp"
#include "trace_event.hpp"

namespace gpudiag::trace_json {

/// A part of a trace's text.
struct Segment {
  std::vector<std::string> chunks;  ///< As they were read, which spares a copy.
  std::size_t size = 0;
  bool ends_after_event = false;  ///< By the look of it: it ends in "}," and a "{" follows.

  /// If the text is nothing but whole events in valid JSON, they are here, and `events` points into `parsed`.
  bool is_clean = false;
  std::vector<char> parsed;
  std::vector<TraceEvent> events;
};

/// Cuts a trace between its events, and parses the next few segments on other threads. Nearly all of a large trace
/// is clean, and can so pass by the repairs and the parser that reads a character at a time.
class Segments {
 public:
  explicit Segments(InputStream& input) : input_(input) {}

  /// It lasts until the next call. Its size is 0 at the end.
  const Segment& next();

 private:
  Segment cut();

  InputStream& input_;
  Segment latest_;
  std::string rest_;
  bool ended_ = false;
  bool after_event_ = false;
  std::deque<std::future<Segment>> coming_;
};

}  // namespace gpudiag::trace_json
