#pragma once

#include <future>
#include <string>

#include "gpudiag/import/input.hpp"
#include "gpudiag/import/json_repair.hpp"

namespace gpudiag {

/// Reads and repairs the next stretch of a JSON text on another thread, while the parser works on this one.
class RepairedText {
 public:
  explicit RepairedText(Input& input) : input_(input) {}

  /// It stays valid until the next call, and a zero follows it. Empty at the end.
  std::string_view next();
  /// Of the stretch that was given last.
  std::size_t offset() const { return offset_; }
  /// Waits for the other thread. Only then may the input be used again.
  std::size_t finish_and_count_repairs();

 private:
  std::string read_ahead();

  Input& input_;
  JsonRepair repair_;
  std::string given_;
  std::size_t offset_ = 0;
  bool ended_ = false;
  std::future<std::string> coming_ = std::async(std::launch::deferred, &RepairedText::read_ahead, this);
};

/// The text as RapidJSON reads it. It is small, so that the parser can keep a copy in registers.
class RepairedStream {
 public:
  using Ch = char;

  explicit RepairedStream(RepairedText& text) : text_(&text) { refill(); }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ >= end_) refill();
    return taken;
  }
  std::size_t Tell() const { return text_->offset() + static_cast<std::size_t>(next_ - start_); }
  static char* PutBegin() { return nullptr; }
  static void Put(char /*unused*/) {}
  static std::size_t PutEnd(char* /*unused*/) { return 0; }

  /// Whether no more than a cut-off word is left.
  bool near_end() {
    constexpr int longest_word = 16;
    for (int i = 0; i < longest_word; ++i) Take();
    return next_ == end_;
  }

 private:
  void refill() {
    const auto stretch = text_->next();
    start_ = next_ = stretch.data();
    end_ = next_ + stretch.size();
  }

  RepairedText* text_;
  const char* start_ = nullptr;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace gpudiag
