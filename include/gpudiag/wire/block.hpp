#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gpudiag/model/strings.hpp"
#include "gpudiag/wire/records.hpp"

struct ZSTD_CCtx_s;

namespace gpudiag::wire {

inline constexpr std::string_view sync_marker{"\x89GPUDIAG", 8};
inline constexpr std::uint16_t format_version = 1;
/// No block holds more than this before compression, and a reader refuses one that claims to.
inline constexpr std::size_t max_block_bytes = std::size_t{16} << 20U;
/// A writer closes a block once it is this large.
inline constexpr std::size_t full_block_bytes = std::size_t{1} << 20U;
/// Longer strings are cut.
inline constexpr std::size_t max_string_bytes = std::size_t{64} << 10U;
inline constexpr std::size_t max_fields = 32;
inline constexpr std::size_t record_types = 64;

/// The sequence number of a block that holds what was still needed of one that --keep dropped.
inline constexpr std::uint32_t carried_over = UINT32_MAX;

enum class BlockType : std::uint16_t { records = 1, end = 2 };

/// Little-endian, as on every machine that runs CUDA.
struct BlockHeader {
  std::array<char, 8> marker;
  std::uint16_t version;
  BlockType type;
  std::uint32_t pid;
  std::uint64_t writer;  ///< Random, since pids repeat across hosts and after an exec.
  std::uint32_t sequence;
  std::uint32_t raw_bytes;
  std::uint32_t stored_bytes;
  std::uint32_t checksum;  ///< CRC-32 of the header up to here, then the stored bytes.
};
static_assert(sizeof(BlockHeader) == 40);

std::uint32_t checksum_of(const BlockHeader& header, std::string_view stored);

using FieldValues = std::array<std::int64_t, max_fields>;

/// Encodes the blocks of one process.
class BlockWriter {
 public:
  explicit BlockWriter(std::uint32_t pid);
  /// For one block that stands in for this one.
  explicit BlockWriter(const BlockHeader& dropped);

  /// Defines the string in the open block, if that has not been done.
  Text text(std::string_view value);

  template <typename Record>
  void add(const Record& record) {
    static_assert(std::is_trivially_copyable_v<Record> && sizeof(Record) <= sizeof(FieldValues));
    FieldValues fields;
    std::memcpy(fields.data(), &record, sizeof record);
    add_fields(Record::type, fields, sizeof record / sizeof(Number));
  }
  void add_fields(std::uint8_t type, const FieldValues& fields, std::size_t count);
  void fact(std::string_view key, std::string_view value) { add(Fact{text(key), text(value)}); }

  bool empty() const { return payload_.empty(); }
  bool full() const { return payload_.size() >= full_block_bytes; }
  /// Closes the open block and gives its bytes.
  std::string close(BlockType type = BlockType::records);
  /// The block that was closed last will not be written, so the next takes its number.
  void forget_last_block() { --sequence_; }

 private:
  std::uint32_t pid_;
  std::uint64_t writer_;
  std::uint32_t sequence_ = 0;
  std::string payload_;
  Strings strings_;
  std::vector<FieldValues> previous_;
  std::shared_ptr<ZSTD_CCtx_s> compressor_;
};

/// A bit for each type of record.
using TypeSet = std::uint64_t;
inline constexpr TypeSet all_types = ~TypeSet{0};
template <typename... Records>
inline constexpr TypeSet types = ((TypeSet{1} << Records::type) | ...);

/// A block whose checksum held.
class Block {
 public:
  Block(const BlockHeader& header, std::string payload) : header_(header), payload_(std::move(payload)) {}

  struct Entry {
    std::uint8_t type;
    const FieldValues& fields;
    const std::vector<std::string_view>& strings;

    template <typename Record>
    Record as() const {
      Record record;
      // A field at a time, as they were just written: wider reads would have to wait for those writes.
#pragma GCC unroll 32
      for (std::size_t i = 0; i < sizeof record / sizeof(Number); ++i)
        std::memcpy(reinterpret_cast<char*>(&record) + i * sizeof(Number), &fields[i], sizeof(Number));
      return record;
    }
    std::string_view text(Text id) const {
      return id > 0 && static_cast<std::size_t>(id) <= strings.size() ? strings[static_cast<std::size_t>(id) - 1]
                                                                      : "";
    }
  };

  const BlockHeader& header() const { return header_; }
  /// Visits the records in order, or only those of some types. False if the payload is malformed.
  bool for_each(const std::function<void(const Entry&)>& visit, TypeSet wanted = all_types) const;

 private:
  BlockHeader header_;
  std::string payload_;
};

/// Visits every intact block, and gives the number of damaged segments that lay between them.
/// Throws InputError for a format version that is newer than this build. It ends early once `*enough` is true.
std::size_t for_each_block(std::string_view bytes, const std::function<void(const Block&)>& visit,
                           const bool* enough = nullptr);

}  // namespace gpudiag::wire
