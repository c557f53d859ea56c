#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "memory_order.hpp"

namespace gpudiag {

/// An array of any size, in a few hundred numbers from which its distance to another can be told. Each element is
/// added to one of them, with a sign that its place decides: a count sketch.
struct ArraySketch {
  std::uint64_t count = 0, not_finite = 0;
  bool whole = false;  ///< Of integers, of which it holds hashes.
  std::string shape;   ///< As its file gives it.
  /// Files hold an array as it lay in memory. Without an order, as for views of one storage, it can only be
  /// compared with one of the same strides.
  std::vector<std::uint64_t> strides;
  std::optional<MemoryOrder> order = MemoryOrder();
  std::uint64_t zeros = 0, most_zeros = 0;  ///< In a row: at its end, and anywhere.
  double squares = 0;
  std::vector<double> sums;

  /// The length of the difference over that of the longer or, for integers, the share that differs.
  double distance_to(const ArraySketch& other) const;
  double squares_apart(const ArraySketch& other) const;
};

/// 'f' is a float, 'b' a bfloat16, and 'i' anything that must be equal.
struct StoredType {
  char kind = 'i';
  std::size_t bytes = 1;
};

/// As safetensors or PyTorch names it: "F32" or "Float".
StoredType type_named(std::string_view name);
/// As in "<f4". Complex numbers are pairs of floats.
StoredType numpy_type(std::string_view code);

template <typename Value>
Value load(const char* bytes) {
  Value value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Of an integer, its hash.
double value_at(const char* bytes, StoredType type);
void add_elements(std::string_view data, StoredType type, ArraySketch& sketch);

}  // namespace gpudiag
