#include "python_stack.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "gpudiag/support/files.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/support/utf8.hpp"

namespace gpudiag::tracer {

/// Byte offsets in CPython's structures on 64-bit Linux, from offsetof on each version's headers.
struct PythonStack::Layout {
  const char* version;
  int thread_frame;   ///< In the thread state: the running frame, or the C frame that points to it.
  int c_frame_frame;  ///< In that C frame; -1 if there is none.
  int frame_previous;
  int frame_code;
  int frame_position;
  int position_unit;  ///< Bytes to a step of an integer position; 0 if the position is a pointer into the code.
  int frame_owner;    ///< -1 if every frame runs Python code.
  int code_instructions;
  int code_file;
  int code_name;
};

namespace {

constexpr std::array<PythonStack::Layout, 7> layouts{{
    {"3.8.", 24, -1, 24, 32, 104, 1, -1, 0, 104, 112},
    {"3.9.", 24, -1, 24, 32, 104, 1, -1, 0, 104, 112},
    {"3.10.", 24, -1, 24, 32, 96, 2, -1, 0, 104, 112},
    {"3.11.", 56, 8, 48, 32, 56, 0, -1, 184, 112, 120},
    {"3.12.", 56, 0, 8, 0, 56, 0, 70, 192, 112, 120},
    {"3.13.", 72, -1, 8, 0, 56, 0, 70, 200, 112, 120},
    {"3.14.", 72, -1, 8, 0, 56, 0, 74, 208, 112, 120},
}};
constexpr int object_type_offset = 8;
constexpr char first_internal_owner =
    3;  // From here on a frame only marks an entry from C, and may be half filled.

template <typename T = const char*>
T field(const void* object, int offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
}

template <typename Entry>
bool bind(Entry& entry, const char* name) {
  entry = reinterpret_cast<Entry>(dlsym(RTLD_DEFAULT, name));
  return entry != nullptr;
}

}  // namespace

std::optional<PythonStack> PythonStack::find() {
  PythonStack python;
  const char* (*version)() = nullptr;
  const bool whole = bind(version, "Py_GetVersion") && bind(python.code_type_, "PyCode_Type") &&
                     bind(python.initialized_, "Py_IsInitialized") &&
                     bind(python.this_thread_, "PyGILState_GetThisThreadState") &&
                     bind(python.line_at_, "PyCode_Addr2Line") && bind(python.length_, "PyUnicode_GetLength") &&
                     bind(python.character_, "PyUnicode_ReadChar");
  // Debug and free-threaded builds lay their objects out differently.
  if (!whole || dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount") != nullptr || contains(version(), "free-threading"))
    return std::nullopt;
  for (const auto& layout : layouts) {
    if (starts_with(version(), layout.version)) python.layout_ = &layout;
  }
  return python.layout_ != nullptr ? std::optional(python) : std::nullopt;
}

template <typename Load>
std::size_t PythonStack::walk(const void* thread, Frames& frames, Load load) const {
  using Address = std::uintptr_t;
  const auto& at = *layout_;
  Address frame = load(reinterpret_cast<Address>(thread), at.thread_frame, Address{});
  if (frame != 0 && at.c_frame_frame >= 0) frame = load(frame, at.c_frame_frame, Address{});
  std::size_t depth = 0;
  for (std::size_t visited = 0; frame != 0 && depth < max_depth && visited < 2 * max_depth;
       frame = load(frame, at.frame_previous, Address{}), ++visited) {
    if (at.frame_owner >= 0 && load(frame, at.frame_owner, char{}) >= first_internal_owner) continue;
    // From 3.14 the low bits of this pointer are flags.
    const Address code = load(frame, at.frame_code, Address{}) & ~Address{3};
    if (code == 0 || load(code, object_type_offset, Address{}) != reinterpret_cast<Address>(code_type_)) continue;
    const auto offset = at.position_unit != 0
                            ? static_cast<Address>(load(frame, at.frame_position, int{})) * at.position_unit
                            : load(frame, at.frame_position, Address{}) - code - at.code_instructions;
    frames[depth++] = {reinterpret_cast<const void*>(code), static_cast<int>(offset)};
  }
  return depth;
}

std::size_t PythonStack::capture(Frames& frames) const {
  const void* thread = initialized_() != 0 ? this_thread_() : nullptr;
  return thread == nullptr ? 0 : walk(thread, frames, [](std::uintptr_t object, int offset, auto value) {
    return field<decltype(value)>(reinterpret_cast<const void*>(object), offset);
  });
}

std::vector<PythonFrame> PythonStack::glimpse(const void* thread) const {
  // Through the kernel, where a pointer that has gone stale gives an error and not a crash.
  const Descriptor memory(thread != nullptr ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1);
  Frames frames;
  const auto depth = !memory ? 0 : walk(thread, frames, [&](std::uintptr_t object, int offset, auto value) {
    return pread(memory.get(), &value, sizeof value, static_cast<off_t>(object + offset)) == sizeof value
               ? value
               : decltype(value){};
  });
  return {frames.data(), frames.data() + depth};
}

std::string PythonStack::file(const PythonFrame& frame) const {
  return utf8(field(frame.code, layout_->code_file));
}

std::string PythonStack::function(const PythonFrame& frame) const {
  return utf8(field(frame.code, layout_->code_name));
}

std::string PythonStack::utf8(const void* text) const {
  std::string bytes;
  for (std::ptrdiff_t i = 0, length = length_(text); i < length; ++i) append_utf8(bytes, character_(text, i));
  return bytes;
}

}  // namespace gpudiag::tracer
