#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpudiag::tracer {

struct PythonFrame {
  const void* code = nullptr;
  int offset = 0;  ///< Of the running instruction, in bytes.
};

/// Reads the calling thread's Python frames without the GIL, which a CUDA call must never wait for.
///
/// The public functions for frames allocate, and so need the GIL. A thread's own frames cannot change while it is
/// in a CUDA call, so they are read in place, by the known layouts of CPython 3.8 to 3.14.
class PythonStack {
 public:
  static constexpr std::size_t max_depth = 48;
  using Frames = std::array<PythonFrame, max_depth>;
  struct Layout;

  /// None if this process holds no Python whose layout is known.
  static std::optional<PythonStack> find();

  /// Fills `frames`, innermost first, and gives their number.
  std::size_t capture(Frames& frames) const;
  const void* this_thread() const { return this_thread_(); }
  /// Where another thread is at this instant. It runs on meanwhile, so any of the frames may be wrong, and their
  /// code may only be compared, never used.
  std::vector<PythonFrame> glimpse(const void* thread) const;

  /// These three hold only while the frame runs.
  std::string file(const PythonFrame& frame) const;
  std::string function(const PythonFrame& frame) const;
  int line(const PythonFrame& frame) const { return line_at_(frame.code, frame.offset); }

 private:
  /// `load(object, offset, value)` reads a field, or gives 0.
  template <typename Load>
  std::size_t walk(const void* thread, Frames& frames, Load load) const;
  std::string utf8(const void* text) const;

  const Layout* layout_ = nullptr;
  const void* code_type_ = nullptr;
  int (*initialized_)() = nullptr;
  const void* (*this_thread_)() = nullptr;
  int (*line_at_)(const void*, int) = nullptr;
  std::ptrdiff_t (*length_)(const void*) = nullptr;
  std::uint32_t (*character_)(const void*, std::ptrdiff_t) = nullptr;
};

}  // namespace gpudiag::tracer
