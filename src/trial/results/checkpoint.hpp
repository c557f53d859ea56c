// What the pickle in a file of torch.save holds. Nothing in it is run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "array_sketch.hpp"

namespace gpudiag {

/// The tensors lie outside it.
inline constexpr std::size_t largest_checkpoint_pickle = std::size_t{256} << 20U;

/// All that is no tensor, but for settings and private attributes.
struct PlainValues {
  std::string lines;   ///< "key: value", for each value that stands alone.
  std::string scores;  ///< Those of the lines that give a loss, an accuracy or the like.
  /// Of lists, NumPy's arrays and large dictionaries: by their key, and whether they are whole.
  std::map<std::pair<std::string, bool>, ArraySketch> series;
};

/// The memory of one tensor, or of several that share it.
struct Storage {
  std::string name;  ///< The keys that lead to the first of them.
  StoredType type;
  std::string shapes;
  std::vector<std::uint64_t> strides;
  std::optional<Layout> layout;  ///< If they all have the same, and each takes the whole storage.
};

struct Checkpoint {
  std::map<std::string, Storage> storages;  ///< By the name of their file in the archive.
  PlainValues plain;
};

/// None if the pickle is damaged, or past a limit.
std::optional<Checkpoint> read_checkpoint(std::string_view pickle);

}  // namespace gpudiag
