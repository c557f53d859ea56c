#pragma once

#include <string>
#include <string_view>

namespace gpudiag {

/// Turns the nearly-JSON that profilers write into JSON, a chunk at a time. Valid JSON keeps its meaning.
class JsonRepair {
 public:
  static constexpr std::size_t max_string_bytes = std::size_t{16} << 20U;

  /// Gives as much as can be decided so far; an empty `chunk` gives the rest, as if nothing followed.
  /// Throws InputError for a string or word past the limit.
  std::string feed(std::string_view chunk);
  bool in_string() const { return in_string_; }
  std::size_t repairs() const { return repairs_; }

 private:
  /// Each looks at the start of `text`, and gives the number of bytes that it dealt with.
  std::size_t inside_string(std::string_view text, std::string& out);
  std::size_t outside_string(std::string_view text, std::string& out);
  std::size_t escape(std::string_view text, std::string& out);
  std::size_t replace(std::size_t length, std::string_view with, std::string& out);
  void check_length(std::size_t more);

  std::string held_;
  bool in_string_ = false;
  std::size_t token_bytes_ = 0;
  std::size_t repairs_ = 0;
};

}  // namespace gpudiag
