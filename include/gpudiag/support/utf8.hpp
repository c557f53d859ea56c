#pragma once

#include <cstdint>
#include <string>

namespace gpudiag {

inline void append_utf8(std::string& text, std::uint32_t point) {
  const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const unsigned lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | point >> (6 * trailing));
  for (unsigned i = trailing; i-- > 0;) text += static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU));
}

}  // namespace gpudiag
