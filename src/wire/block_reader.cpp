#include <zstd.h>

#include <deque>
#include <functional>
#include <optional>

#include "gpudiag/support/error.hpp"
#include "gpudiag/support/parallel.hpp"
#include "gpudiag/wire/block.hpp"

namespace gpudiag::wire {
namespace {

/// Null if it does not end before `end`.
inline const char* take_varint(const char* next, const char* end, std::uint64_t& value) {
  if (next != end && (value = static_cast<std::uint8_t>(*next)) < 0x80) return next + 1;
  value = 0;
  for (unsigned shift = 0; shift < 64 && next != end; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(*next++);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return next;
  }
  return nullptr;
}

bool apply_changes(const char* next, const char* end, FieldValues& fields) {
  for (std::size_t field = 0; field < max_fields && next != end; ++field) {
    std::uint64_t zigzag = static_cast<std::uint8_t>(*next++);
    if (zigzag == 0) continue;  // Most fields are as in the record before.
    if (zigzag >= 0x80) {
      const bool is_short = next != end && static_cast<std::uint8_t>(*next) < 0x80;
      if (is_short) zigzag = (zigzag & 0x7FU) | std::uint64_t{static_cast<std::uint8_t>(*next++)} << 7U;
      if (!is_short && (next = take_varint(next - 1, end, zigzag)) == nullptr) return false;
    }
    fields[field] =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(fields[field]) + (zigzag >> 1U ^ (0 - (zigzag & 1U))));
  }
  return true;
}

/// The header, if a block of that size could begin here.
std::optional<BlockHeader> header_at(std::string_view bytes) {
  BlockHeader header{};
  if (bytes.size() < sizeof header || bytes.substr(0, sync_marker.size()) != sync_marker) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.stored_bytes > std::min(bytes.size() - sizeof header, ZSTD_compressBound(max_block_bytes)))
    return std::nullopt;
  return header;
}

std::optional<Block> block_at(std::string_view bytes) {
  const auto found = header_at(bytes);
  if (!found) return std::nullopt;
  const auto& header = *found;
  const auto stored = bytes.substr(sizeof header, header.stored_bytes);
  if (checksum_of(header, stored) != header.checksum) return std::nullopt;
  if (header.version > format_version) {
    throw InputError("it is a recording of format version " + std::to_string(header.version) +
                     ", from a newer gpudiag. Upgrade gpudiag to read it.");
  }
  if (header.raw_bytes > max_block_bytes) return std::nullopt;
  std::string payload(header.raw_bytes, '\0');
  if (ZSTD_decompress(payload.data(), payload.size(), stored.data(), stored.size()) != payload.size())
    return std::nullopt;
  return Block(header, std::move(payload));
}

}  // namespace

bool Block::for_each(const std::function<void(const Entry&)>& visit, TypeSet wanted) const {
  std::vector<std::string_view> strings;
  std::vector<FieldValues> latest(record_types);
  const char* const end = payload_.data() + payload_.size();
  for (const char* next = payload_.data(); next != end;) {
    const auto type = static_cast<std::uint8_t>(*next);
    std::uint64_t length = 0;
    const char* const body = take_varint(next + 1, end, length);
    if (body == nullptr || length > static_cast<std::uint64_t>(end - body)) return false;
    next = body + length;
    if (type == string_type) {
      strings.emplace_back(body, length);
    } else if (wanted == all_types || (type < record_types && (wanted >> type & 1U) != 0)) {
      const bool numeric = type < record_types;  // Higher types are free to hold anything.
      if (numeric && !apply_changes(body, next, latest[type])) return false;
      visit({type, latest[numeric ? type : string_type], strings});
    }
  }
  return true;
}

std::size_t for_each_block(std::string_view bytes, const std::function<void(const Block&)>& visit,
                           const bool* enough) {
  std::size_t damaged = 0;
  // In a large recording, other threads unpack the blocks that would follow if this one is whole.
  constexpr std::size_t bytes_a_launch = 8;
  const auto launches = bytes.size() / bytes_a_launch;
  const std::size_t most_ahead = threads_for(launches) > 1 ? 3 : 1;
  std::deque<std::future<std::optional<Block>>> coming;
  for (auto ahead = bytes; !bytes.empty() && (enough == nullptr || !*enough);) {
    if (coming.empty()) ahead = bytes;
    while (coming.size() < most_ahead && !ahead.empty()) {
      coming.push_back(beside(launches, [ahead] { return block_at(ahead); }));
      const auto header = header_at(ahead);
      ahead.remove_prefix(header ? sizeof *header + header->stored_bytes : ahead.size());
    }
    const auto block = coming.front().get();
    coming.pop_front();
    if (block) {
      visit(*block);
      bytes.remove_prefix(sizeof(BlockHeader) + block->header().stored_bytes);
    } else {
      ++damaged;
      coming.clear();
      bytes.remove_prefix(std::min(bytes.find(sync_marker, 1), bytes.size()));
    }
  }
  return damaged;
}

}  // namespace gpudiag::wire
