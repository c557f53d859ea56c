#include "repaired_stream.hpp"

namespace gpudiag {

std::string RepairedText::read_ahead() {
  constexpr std::size_t worth_a_thread = std::size_t{1} << 20U;
  std::string text;
  while (text.size() < worth_a_thread && !ended_) {
    const auto raw = input_.next();
    ended_ = raw.empty();
    text += repair_.feed(raw);
  }
  return text;
}

std::string_view RepairedText::next() {
  offset_ += given_.size();
  given_ = coming_.valid() ? coming_.get() : "";
  if (!ended_) coming_ = std::async(std::launch::async, &RepairedText::read_ahead, this);
  return given_;
}

std::size_t RepairedText::finish_and_count_repairs() {
  if (coming_.valid()) coming_.wait();
  return repair_.repairs();
}

}  // namespace gpudiag
