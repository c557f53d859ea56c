#include "array_sketch.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

std::uint64_t scrambled(std::uint64_t bits) {
  constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 31U)) * odd;
  return (bits ^ (bits >> 29U)) * odd;
}

double half_float(std::uint16_t bits) {
  const int exponent = bits >> 10U & 31U, fraction = bits & 1023U;
  const double size = exponent == 31  ? INFINITY
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15U != 0 ? -size : size;
}

}  // namespace

StoredType type_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, StoredType>, 6> types{{{"F32 Float", {'f', 4}},
                                                                          {"F64 Double", {'f', 8}},
                                                                          {"F16 Half", {'f', 2}},
                                                                          {"BF16 BFloat16", {'b', 2}},
                                                                          {"I64 Long", {'i', 8}},
                                                                          {"I32 Int", {'i', 4}}}};
  for (const auto& [names, type] : types) {
    if (words(names)[0] == name || words(names)[1] == name) return type;
  }
  return {};
}

StoredType numpy_type(std::string_view code) {
  if (code.size() < 3 || code[0] == '>') return {};
  const auto bytes =
      static_cast<std::size_t>(std::atoi(std::string(code.substr(2, 2)).c_str())) / (code[1] == 'c' ? 2 : 1);
  if (bytes != 2 && bytes != 4 && bytes != 8) return {};
  return {code[1] == 'f' || code[1] == 'c' ? 'f' : 'i', bytes};
}

double value_at(const char* bytes, StoredType type) {
  if (type.kind == 'i') {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, type.bytes);
    // Evenly spread around 0, with a variance of a third.
    return static_cast<double>(static_cast<std::int64_t>(scrambled(bits + 1))) / 0x1p63;
  }
  if (type.kind == 'b') {
    const std::uint32_t bits = std::uint32_t{load<std::uint16_t>(bytes)} << 16U;
    return load<float>(reinterpret_cast<const char*>(&bits));
  }
  return type.bytes == 2   ? half_float(load<std::uint16_t>(bytes))
         : type.bytes == 4 ? load<float>(bytes)
                           : load<double>(bytes);
}

void add_elements(std::string_view data, StoredType type, ArraySketch& sketch) {
  constexpr std::size_t buckets = 256;
  sketch.whole = type.kind == 'i';
  sketch.sums.resize(buckets);
  for (; data.size() >= type.bytes; data.remove_prefix(type.bytes), ++sketch.count) {
    const double value = value_at(data.data(), type);
    const auto place = sketch.order ? sketch.order->next() : sketch.count;
    if (!std::isfinite(value)) {
      ++sketch.not_finite;
      continue;
    }
    sketch.zeros = value == 0 ? sketch.zeros + 1 : 0;
    sketch.most_zeros = std::max(sketch.most_zeros, sketch.zeros);
    sketch.squares += value * value;
    sketch.sums[place % buckets] += scrambled(place) >> 63U != 0 ? -value : value;
  }
}

double ArraySketch::squares_apart(const ArraySketch& other) const {
  double sum = 0;
  for (std::size_t i = 0; i < std::min(sums.size(), other.sums.size()); ++i)
    sum += (sums[i] - other.sums[i]) * (sums[i] - other.sums[i]);
  return sum;
}

double ArraySketch::distance_to(const ArraySketch& other) const {
  constexpr double squares_between_hashes = 2.0 / 3;
  const double apart = squares_apart(other);
  if (apart == 0) return 0;
  return whole ? apart / squares_between_hashes / static_cast<double>(count)
               : std::sqrt(apart / std::max(squares, other.squares));
}

}  // namespace gpudiag
