#include "sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "gpudiag/support/clock.hpp"

namespace gpudiag::tracer {

Sink::Sink(const fs::path& folder, std::uint64_t max_bytes)
    : writer(static_cast<std::uint32_t>(getpid())),
      path_(folder / (std::to_string(getpid()) + "-" + std::to_string(monotonic_now().count()) + ".gpudiag")),
      room_(max_bytes) {
  open_ = static_cast<bool>(Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

void Sink::write_block() {
  if (!writer.empty()) append(wire::BlockType::records);
}

void Sink::finish() {
  write_block();
  append(wire::BlockType::end);
  open_ = false;
}

void Sink::append(wire::BlockType type) {
  if (cupti_clock) {
    const Time before = monotonic_now();
    const auto cupti = cupti_clock();
    writer.add(wire::Clock{cupti, (before + monotonic_now()).count() / 2});
  }
  auto block = writer.close(type);
  if (!open_) return;

  const bool fits = block.size() <= room_;
  if (!fits) {
    writer.forget_last_block();
    writer.fact("size_limit", "1");
    block = writer.close(wire::BlockType::end);
  }
  room_ -= fits ? block.size() : 0;
  // Opened anew each time: a program may close every descriptor, and the number would then name one of its own
  // files.
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  open_ = (file ? write_all(file.get(), block) : errno == EMFILE) && fits;
}

}  // namespace gpudiag::tracer
