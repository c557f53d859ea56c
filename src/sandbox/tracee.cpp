#include "tracee.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

namespace gpudiag {
namespace {

constexpr int argument_count = 6;
constexpr std::size_t word_bytes = sizeof(long);

#if defined(__x86_64__)
template <typename All>
auto& argument_in(All& all, int index) {
  return *std::array{&all.rdi, &all.rsi, &all.rdx, &all.r10, &all.r8, &all.r9}[static_cast<std::size_t>(index)];
}
constexpr auto stack_pointer = &Registers::rsp;
#elif defined(__aarch64__)
template <typename All>
auto& argument_in(All& all, int index) {
  return all.regs[index];
}
constexpr auto stack_pointer = &Registers::sp;
#endif

}  // namespace

#if defined(__x86_64__)
long Tracee::number() const { return static_cast<long>(registers_.orig_rax); }
long Tracee::result() const { return static_cast<long>(registers_.rax); }
void Tracee::set_result(long result) { registers_.rax = static_cast<std::uint64_t>(result); }
bool Tracee::is_entering() const { return result() == -ENOSYS; }

void Tracee::skip(long result) {
  registers_.orig_rax = ~0ULL;
  set_result(result);
}

void Tracee::repeat(const Tracee& at_entry) {
  constexpr int instruction_bytes = 2;
  registers_.rip -= instruction_bytes;
  set_result(at_entry.number());
}
#elif defined(__aarch64__)
long Tracee::number() const { return static_cast<long>(registers_.regs[8]); }
long Tracee::result() const { return static_cast<long>(registers_.regs[0]); }
void Tracee::set_result(long result) { registers_.regs[0] = static_cast<std::uint64_t>(result); }
bool Tracee::is_entering() const { return registers_.regs[7] == 0; }

void Tracee::skip(long result) {
  constexpr long call_number_register = 0x404;  // NT_ARM_SYSTEM_CALL
  int no_call = -1;
  iovec place{&no_call, sizeof no_call};
  ptrace(PTRACE_SETREGSET, thread_, call_number_register, &place);
  set_result(result);
}

void Tracee::repeat(const Tracee& at_entry) {
  constexpr int instruction_bytes = 4;
  registers_.pc -= instruction_bytes;
  set_argument(0, at_entry.argument(0));
}
#endif

Tracee::Tracee(int thread) : thread_(thread) {
  iovec place{&registers_, sizeof registers_};
  ptrace(PTRACE_GETREGSET, thread_, long{NT_PRSTATUS}, &place);
}

void Tracee::store() const {
  auto copy = registers_;
  iovec place{&copy, sizeof copy};
  ptrace(PTRACE_SETREGSET, thread_, long{NT_PRSTATUS}, &place);
}

std::uint64_t Tracee::argument(int index) const { return argument_in(registers_, index); }
void Tracee::set_argument(int index, std::uint64_t value) { argument_in(registers_, index) = value; }

void Tracee::restore_arguments(const Tracee& at_entry) {
  // On Arm, the result has taken the first one's place.
  const long outcome = result();
  for (int index = 0; index < argument_count; ++index) set_argument(index, at_entry.argument(index));
  set_result(outcome);
}

std::optional<std::uint64_t> Tracee::read_word(Address address) const {
  errno = 0;
  const long word = ptrace(PTRACE_PEEKDATA, thread_, address, nullptr);
  return errno == 0 ? std::optional(static_cast<std::uint64_t>(word)) : std::nullopt;
}

std::optional<std::string> Tracee::read_text(Address address) const {
  // This is the quick way, for a text of a usual length where the container allows it.
  std::array<char, 256> usual{};
  const iovec ours{usual.data(), usual.size()};
  const iovec theirs{reinterpret_cast<void*>(address), usual.size()};
  const auto count =
      static_cast<std::size_t>(std::max<ssize_t>(0, process_vm_readv(thread_, &ours, 1, &theirs, 1, 0)));
  if (strnlen(usual.data(), count) < count) return usual.data();
  std::string text;
  // Aligned words never reach into a page that the text does not.
  for (Address at = address - address % word_bytes; text.size() < PATH_MAX; at += word_bytes) {
    const auto word = read_word(at);
    if (!word) break;
    const auto bytes =
        std::string_view(reinterpret_cast<const char*>(&*word), word_bytes).substr(std::max(at, address) - at);
    text += bytes.substr(0, bytes.find('\0'));
    if (bytes.find('\0') != std::string_view::npos) return text;
  }
  return std::nullopt;
}

bool Tracee::write(Address address, std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto offset = address % word_bytes, count = std::min(word_bytes - offset, bytes.size());
    auto word = count == word_bytes ? 0 : read_word(address - offset).value_or(0);
    std::memcpy(reinterpret_cast<char*>(&word) + offset, bytes.data(), count);
    if (ptrace(PTRACE_POKEDATA, thread_, address - offset, word) != 0) return false;
    address += count;
    bytes.remove_prefix(count);
  }
  return true;
}

Address Tracee::push(std::string_view bytes) {
  // A function may keep data this far below the stack pointer.
  constexpr Address red_zone = 128;
  pushed_ += bytes.size() + word_bytes - bytes.size() % word_bytes;
  const Address address = (registers_.*stack_pointer - red_zone - pushed_) / word_bytes * word_bytes;
  return write(address, std::string(bytes) + '\0') ? address : 0;
}

}  // namespace gpudiag
