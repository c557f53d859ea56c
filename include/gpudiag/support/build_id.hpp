#pragma once

#include <elf.h>

#include <cstring>
#include <string>
#include <string_view>

namespace gpudiag {

inline std::string hex_of(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) {
    hex += "0123456789abcdef"[static_cast<unsigned char>(byte) >> 4U];
    hex += "0123456789abcdef"[static_cast<unsigned char>(byte) & 0xFU];
  }
  return hex;
}

/// The GNU build id among the notes of an ELF segment, in hex; empty if there is none.
inline std::string build_id_in(std::string_view notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const auto body = sizeof note + padded(note.n_namesz);
    if (body + padded(note.n_descsz) > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, 3) == "GNU")
      return hex_of(notes.substr(body, note.n_descsz));
    notes.remove_prefix(body + padded(note.n_descsz));
  }
  return "";
}

}  // namespace gpudiag
