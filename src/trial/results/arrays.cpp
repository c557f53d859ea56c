#include "arrays.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

/// `bytes` are those of its elements.
void set_order(ArraySketch& sketch, const std::optional<Layout>& layout, std::uint64_t bytes, StoredType type) {
  sketch.order = layout ? MemoryOrder::of(*layout, bytes / type.bytes) : std::nullopt;
}

/// One without elements, with the shape and order that the header of an NPY file states.
ArraySketch sketch_for(std::string_view header, std::uint64_t bytes, StoredType type) {
  const auto shape = after(after(header, "'shape'").value_or(""), "(").value_or("");
  ArraySketch sketch;
  sketch.shape = shape.substr(0, shape.find(')'));
  std::vector<std::uint64_t> sizes;
  for (const auto size : words(sketch.shape))
    sizes.push_back(std::strtoull(std::string(size).c_str(), nullptr, 10));
  const auto layout =
      contains(header, "'fortran_order': True") ? Layout::by_columns(sizes) : Layout::by_rows(sizes);
  sketch.strides = layout.strides;
  set_order(sketch, layout, bytes, type);
  return sketch;
}

ArraySketch sketch_for(const Storage& storage, std::uint64_t bytes) {
  ArraySketch sketch;
  sketch.shape = storage.shapes;
  sketch.strides = storage.strides;
  set_order(sketch, storage.layout, bytes, storage.type);
  return sketch;
}

/// Takes the header off the start of an NPY file.
std::optional<StoredType> take_npy_header(std::string_view& file) {
  constexpr std::size_t length_at = 8;
  if (!starts_with(file, "\x93NUMPY") || file.size() < length_at + 4) return std::nullopt;
  const bool is_short = file[6] == 1;
  const std::size_t length = is_short ? 10 + load<std::uint16_t>(&file[length_at])
                                      : 12 + std::size_t{load<std::uint32_t>(&file[length_at])};
  const auto type = after(file.substr(0, length), "'descr': '").value_or("");
  if (length > file.size() || type.size() < 3 || type[1] == 'O') return std::nullopt;
  file.remove_prefix(length);
  return numpy_type(type);
}

std::optional<Arrays> arrays_in_zip(std::string_view file) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  if (archive_read_open_memory(zip.get(), file.data(), file.size()) != ARCHIVE_OK) return std::nullopt;
  Arrays arrays;
  std::map<std::string, Storage> storages;
  std::string buffer(std::size_t{16} << 20U, '\0');
  const auto next_piece = [&] {
    const auto count = archive_read_data(zip.get(), buffer.data(), buffer.size());
    return std::string_view(buffer.data(), static_cast<std::size_t>(std::max<la_ssize_t>(0, count)));
  };
  for (archive_entry* entry = nullptr; archive_read_next_header(zip.get(), &entry) == ARCHIVE_OK;) {
    const std::string path = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    const std::string name(base_name(path));
    auto piece = next_piece();
    if (name == "data.pkl") {
      std::string pickle;
      for (; !piece.empty() && pickle.size() < largest_checkpoint_pickle; piece = next_piece()) pickle += piece;
      auto checkpoint = read_checkpoint(pickle);
      if (!checkpoint) return std::nullopt;
      storages = std::move(checkpoint->storages);
      arrays.plain = std::move(checkpoint->plain);
      continue;
    }
    const auto bytes = static_cast<std::uint64_t>(archive_entry_size(entry));
    const auto start = piece;
    const auto storage = contains(path, "/data/") ? storages.find(name) : storages.end();
    const bool is_a_tensor = storage != storages.end();
    const auto type = is_a_tensor ? storage->second.type : take_npy_header(piece);
    if (!type || piece.empty()) continue;
    const auto header = start.substr(0, start.size() - piece.size());
    auto& sketch = arrays.by_name[is_a_tensor ? storage->second.name : name];
    if (sketch.count == 0)
      sketch = is_a_tensor ? sketch_for(storage->second, bytes) : sketch_for(header, bytes - header.size(), *type);
    for (; !piece.empty(); piece = next_piece()) add_elements(piece, *type, sketch);
  }
  return arrays.by_name.empty() && !arrays.plain ? std::nullopt : std::optional(arrays);
}

std::optional<Arrays> arrays_in_safetensors(std::string_view file) {
  constexpr std::size_t header_at = 8;
  if (file.size() <= header_at || file[header_at] != '{') return std::nullopt;
  const auto length = load<std::uint64_t>(file.data());
  if (length > file.size() - header_at) return std::nullopt;
  const auto header = nlohmann::json::parse(file.substr(header_at, length), nullptr, false);
  if (!header.is_object()) return std::nullopt;
  const auto data = file.substr(header_at + length);
  Arrays arrays;
  for (const auto& [name, tensor] : header.items()) {
    if (!tensor.contains("dtype") || !tensor.contains("data_offsets")) continue;
    const auto &type = tensor["dtype"], &span = tensor["data_offsets"];
    if (!type.is_string() || !span.is_array() || span.size() != 2 || !span[0].is_number_unsigned() ||
        !span[1].is_number_unsigned() || span[0].get<std::size_t>() > data.size())
      return std::nullopt;
    if (tensor.contains("shape"))
      arrays.by_name[name].shape = tensor["shape"].dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    const auto from = span[0].get<std::size_t>();
    add_elements(data.substr(from, span[1].get<std::size_t>() - from), type_named(type.get<std::string>()),
                 arrays.by_name[name]);
  }
  return arrays;
}

/// Other data, read as floats, soon gives one of an absurd size.
bool holds_only(std::string_view file, StoredType type) {
  constexpr std::size_t most_looked_at = 1 << 20, fewest = 4;
  constexpr double smallest = 1e-20, largest = 1e12;
  if (file.size() % type.bytes != 0 || file.size() < fewest * type.bytes) return false;
  for (std::size_t at = 0; at < std::min(file.size(), most_looked_at); at += type.bytes) {
    const double size = std::abs(value_at(&file[at], type));
    if (size != 0 && !(size > smallest && size < largest)) return false;
  }
  return true;
}

/// Round numbers in FP32 have only zeros there, and a few of any others can pass by chance.
bool has_low_halves(std::string_view file) {
  constexpr std::size_t fewest = 32, most_looked_at = 1 << 20;
  std::set<std::uint16_t> halves;
  for (std::size_t at = 0; at + 2 <= std::min(file.size(), most_looked_at) && halves.size() < fewest; at += 4)
    halves.insert(load<std::uint16_t>(&file[at]));
  return halves.size() == fewest;
}

}  // namespace

std::optional<Arrays> arrays_in(std::string_view file) {
  if (starts_with(file, "PK\x03\x04")) return arrays_in_zip(file);
  if (auto arrays = arrays_in_safetensors(file)) return arrays;
  const auto start = file;
  auto type = take_npy_header(file);
  auto sketch = type ? sketch_for(start.substr(0, start.size() - file.size()), file.size(), *type) : ArraySketch();
  // Pairs of bfloat16 pass for FP32 too, in which every other one would count as rounding.
  if (!type && holds_only(file, {'b', 2}) && has_low_halves(file)) type = StoredType{'b', 2};
  for (const StoredType floats : {StoredType{'f', 4}, StoredType{'f', 8}}) {
    if (!type && holds_only(file, floats)) type = floats;
  }
  if (!type) return std::nullopt;
  Arrays arrays;
  add_elements(file, *type, arrays.by_name[""] = std::move(sketch));
  return arrays;
}

}  // namespace gpudiag
