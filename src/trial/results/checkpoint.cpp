#include "checkpoint.hpp"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "gpudiag/import/document.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "printed_lines.hpp"

namespace gpudiag {
namespace {

using torch_dumps::Node;

/// Where a value stands in a checkpoint.
struct KeyPath {
  std::string exact;   ///< With its place in each list.
  std::string series;  ///< Without those, so that the rows of a list have one name.
  bool in_a_list = false;
  bool is_a_setting = false;
};

std::string extended(const std::string& outer, std::string_view key) {
  return outer.empty() ? std::string(key) : format("{} {}", outer, key);
}

/// A change may well alter these, and no result with them.
bool holds_settings(std::string_view key) {
  static const auto keys =
      words("args arguments cfg conf config hparams hyper_parameters opt options opts param_groups settings");
  return starts_with(key, "_") || std::find(keys.begin(), keys.end(), key) != keys.end();
}

std::vector<std::uint64_t> sizes_in(Node tuple) {
  std::vector<std::uint64_t> sizes;
  for (const auto size : tuple.items()) sizes.push_back(static_cast<std::uint64_t>(size.integer().value_or(0)));
  return sizes;
}

/// Protocol 2 has no bytes. It holds a text with one character for each.
std::string bytes_in(Node node) {
  if (node.item(0).text() != "_codecs.encode") return std::string(node.text());
  const auto text = node.item(1).item(0).text();
  rapidjson::MemoryStream stream(text.data(), text.size());
  std::string bytes;
  for (unsigned point = 0; stream.Tell() < text.size() && rapidjson::UTF8<>::Decode(stream, &point);)
    bytes += static_cast<char>(point);
  return bytes;
}

class CheckpointReader {
 public:
  Checkpoint read(Node root) && {
    visit(root, {}, 0);
    return std::move(checkpoint_);
  }

 private:
  /// A whole model takes four levels for each module within another.
  static constexpr std::size_t deepest = 256;
  /// Bounds the time and the memory: each value counts with its key.
  static constexpr std::size_t most_bytes = std::size_t{1} << 30U;
  /// With more keys than any settings have, a dictionary is a table of samples.
  static constexpr std::size_t most_named_members = 256;
  /// A longer text is only told from another by its hash.
  static constexpr std::size_t longest_text = 200;

  void spend(std::size_t bytes) {
    if ((spent_ += bytes) > most_bytes) throw InputError("it holds too much.");
  }

  void visit(Node node, const KeyPath& path, std::size_t depth) {
    if (depth > deepest) throw InputError("it is nested too deeply.");
    spend(sizeof(double) + path.exact.size() + node.text().size());
    if (!node.is_list() && !node.is_dictionary() && !node.is_object()) return add_value(node, path);
    if (node.is_object() && (add_tensor(node, path) || add_numpy(node, path))) return;
    // A model and its parts refer to each other.
    if (!seen_.insert(node.id()).second) return;
    if (node.is_dictionary()) return visit_members(node, path, depth);
    const auto items = node.items();
    for (std::size_t i = 0; node.is_list() && i < items.size(); ++i)
      visit(items[i], {extended(path.exact, std::to_string(i)), path.series, true, path.is_a_setting}, depth + 1);
    // Its arguments and its state, without what makes it.
    for (std::size_t i = 1; node.is_object() && i < items.size(); ++i) visit(items[i], path, depth + 1);
  }

  void visit_members(Node dictionary, const KeyPath& path, std::size_t depth) {
    std::vector<std::pair<std::string, Node>> members;
    for (const auto& [key, value] : dictionary.members()) {
      const auto number = key.integer().value_or(members.size());
      members.emplace_back(key.is_text() ? std::string(key.text().substr(0, longest_text)) : std::to_string(number),
                           value);
    }
    std::stable_sort(members.begin(), members.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    // A module's results are its tensors. Its other attributes say how it runs.
    const bool are_settings = path.is_a_setting || dictionary["_parameters"].id() != none;
    const bool is_a_table = members.size() > most_named_members;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const auto& [given, value] = members[i];
      // A path may hold the time, or a rounded loss, as those of Lightning's best checkpoints do.
      const auto key = contains(given, "/") ? std::to_string(i) : given;
      const KeyPath inner{extended(path.exact, key), is_a_table ? path.series : extended(path.series, key),
                          path.in_a_list || is_a_table, are_settings || holds_settings(key)};
      if (is_a_table) add_text(given, inner);
      visit(value, inner, depth + 1);
    }
  }

  /// _rebuild_tensor takes the storage, an offset, the shape and the strides. A storage is ("storage", its class,
  /// its file, its device, its number of elements).
  bool add_tensor(Node object, const KeyPath& path) {
    const auto maker = object.item(0).text();
    if (maker == torch_dumps::persistent_id) return add_stored(object, object.item(none), path);
    if (!starts_with(maker, "torch._utils._rebuild_")) return false;
    // A parameter's first argument is its tensor.
    const auto tensor = starts_with(maker, "torch._utils._rebuild_parameter") ? object.item(1).item(0) : object;
    return add_stored(tensor.item(1).item(0), tensor.item(1), path);
  }

  bool add_stored(Node stored, Node arguments, const KeyPath& path) {
    if (stored.item(0).text() != torch_dumps::persistent_id) return false;
    const auto id = stored.item(1);
    const auto type = after(id.item(1).text(), "torch.").value_or("");
    const Layout layout{sizes_in(arguments.item(2)), sizes_in(arguments.item(3))};
    auto shape = path.exact + "(";
    for (const auto size : layout.shape) shape += format("{},", size);
    spend(shape.size() + sizeof(std::uint64_t) * layout.strides.size() + id.item(2).text().size());
    const Storage first{path.exact, type_named(type.substr(0, type.find("Storage"))), {}, {}, layout};
    auto& storage = checkpoint_.storages.try_emplace(std::string(id.item(2).text()), first).first->second;
    storage.shapes += shape + ")";
    storage.strides.insert(storage.strides.end(), layout.strides.begin(), layout.strides.end());
    const auto elements =
        std::accumulate(layout.shape.begin(), layout.shape.end(), std::uint64_t{1}, std::multiplies());
    if (storage.layout && (storage.layout->shape != layout.shape || storage.layout->strides != layout.strides ||
                           elements != static_cast<std::uint64_t>(id.item(4).integer().value_or(0))))
      storage.layout.reset();
    return true;
  }

  /// A scalar's arguments are its dtype and its bytes. An array's state is a version, its shape, its dtype, its
  /// order and its bytes.
  bool add_numpy(Node object, const KeyPath& path) {
    const auto maker = object.item(0).text();
    const bool is_one = ends_with(maker, "multiarray.scalar");
    if (!is_one && !ends_with(maker, "multiarray._reconstruct")) return false;
    const auto dtype = is_one ? object.item(1).item(0) : object.item(2).item(2);
    const auto data = is_one ? object.item(1).item(1) : object.item(2).item(4);
    if (data.is_list()) return false;
    const auto code = format("{:.1}{:.8}", dtype.item(2).item(1).text(), dtype.item(1).item(0).text());
    const auto type = numpy_type(code);
    const auto bytes = bytes_in(data);
    spend(bytes.size());
    if (is_one && bytes.size() == type.bytes && type.kind == 'f') {
      add_number(value_at(bytes.data(), type), path);
    } else if (is_one && bytes.size() == sizeof(std::int64_t) && code == "<i8") {
      add_number(load<std::int64_t>(bytes.data()), path);
    } else {
      add_to_series(bytes, type, path);
    }
    return true;
  }

  void add_value(Node node, const KeyPath& path) {
    if (node.is_text()) return add_text(node.text(), path);
    if (const auto real = node.real()) add_number(*real, path);
    if (const auto integer = node.integer()) add_number(*integer, path);
  }

  void add_text(std::string_view text, const KeyPath& path) {
    if (!path.in_a_list && text.size() <= longest_text) return add_line(text, path, checkpoint_.plain.lines);
    add_number(std::hash<std::string_view>()(text), {"", path.series, true, path.is_a_setting});
  }

  template <typename Number>
  void add_number(Number number, const KeyPath& path) {
    constexpr bool is_real = std::is_floating_point_v<Number>;
    if (path.in_a_list)
      return add_to_series({reinterpret_cast<const char*>(&number), sizeof number},
                           {is_real ? 'f' : 'i', sizeof number}, path);
    const auto text = is_real ? format("{:#.6g}", static_cast<double>(number)) : std::to_string(number);
    add_line(text, path, checkpoint_.plain.lines);
    if (is_real && names_a_result(path.exact)) add_line(text, path, checkpoint_.plain.scores);
  }

  static void add_line(std::string_view value, const KeyPath& path, std::string& lines) {
    if (!path.is_a_setting) lines += format("{}: {}\n", path.exact, value);
  }

  void add_to_series(std::string_view bytes, StoredType type, const KeyPath& path) {
    if (path.is_a_setting) return;
    const auto [series, is_new] = checkpoint_.plain.series.try_emplace({path.series, type.kind == 'i'});
    add_elements(bytes, type, series->second);
    if (is_new) spend(series->second.sums.size() * sizeof(double));
  }

  Checkpoint checkpoint_;
  std::unordered_set<Index> seen_;
  std::size_t spent_ = 0;
};

}  // namespace

std::optional<Checkpoint> read_checkpoint(std::string_view pickle) {
  try {
    torch_dumps::Document document;
    const Index root = torch_dumps::parse_pickle(pickle, document, torch_dumps::Calls::described);
    return CheckpointReader().read({document, root});
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace gpudiag
