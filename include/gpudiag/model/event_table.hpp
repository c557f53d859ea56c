#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include "gpudiag/model/time.hpp"
#include "gpudiag/support/pages.hpp"

namespace gpudiag {

/// Of two that start together the longer comes first, so that a row precedes those nested in it.
inline bool starts_before(Span a, Span b) { return a.start != b.start ? a.start < b.start : a.end > b.end; }

/// Millions of events in little memory. An event is a span, a `Shape` that it shares with its like in every step of
/// a loop, and the `Ids` that are its own. Each shape is stored once, so rows come by value: keep no pointer to
/// one.
template <typename Event>
class EventTable {
 public:
  using Shape = typename Event::Shape;
  using Ids = typename Event::Ids;

  class Iterator {
   public:
    struct Held {
      Event event;
      const Event* operator->() const { return &event; }
    };
    using iterator_category = std::random_access_iterator_tag;
    using value_type = Event;
    using difference_type = std::ptrdiff_t;
    using pointer = Held;
    using reference = const Event;

    Iterator(const EventTable* table, difference_type at) : table_(table), at_(at) {}
    [[gnu::always_inline]] reference operator*() const { return (*table_)[static_cast<std::size_t>(at_)]; }
    Held operator->() const { return {**this}; }
    Iterator& operator+=(difference_type rows) { return at_ += rows, *this; }
    Iterator& operator++() { return *this += 1; }
    Iterator& operator--() { return *this += -1; }
    Iterator operator+(difference_type rows) const { return {table_, at_ + rows}; }
    Iterator operator-(difference_type rows) const { return {table_, at_ - rows}; }
    difference_type operator-(Iterator other) const { return at_ - other.at_; }
    bool operator==(Iterator other) const { return at_ == other.at_; }
    bool operator!=(Iterator other) const { return at_ != other.at_; }

   private:
    const EventTable* table_;
    difference_type at_;
  };

  std::size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, static_cast<std::ptrdiff_t>(size())}; }
  /// It is const so that a write to the copy does not compile. Inlined, it reads only the fields that are used.
  // NOLINTNEXTLINE(readability-const-return-type)
  [[gnu::always_inline, gnu::flatten]] const Event operator[](std::size_t at) const {
    const Row& row = rows_[at];
    Event event{span_of(row), {}, row.ids};
    Shape::fields(event) = Shape::fields(shared_[row.shared].shape);
    return event;
  }
  Event front() const { return (*this)[0]; }
  Event back() const { return (*this)[size() - 1]; }

  void reserve(std::size_t rows) { reserve_large(rows_, rows); }
  /// The memory that is reserved for the next rows: at most so many, and no more than there are.
  std::pair<void*, std::size_t> room_for(std::size_t rows) {
    return {rows_.data() + size(), std::min({rows_.capacity() - size(), size(), rows}) * sizeof(Row)};
  }
  [[gnu::always_inline]] void push_back(const Event& event) { pack(event, rows_.emplace_back()); }
  /// Only one thread may change the table at a time, and none may read it meanwhile.
  [[gnu::always_inline]] void set(std::size_t at, const Event& event) { pack(event, rows_[at]); }
  template <typename Change>
  void change(std::size_t at, const Change& change) {
    Event event = (*this)[at];
    change(event);
    set(at, event);
  }
  /// Remembers one change of the shape alone, so that it is quick to make to many like rows.
  class Memo {
    friend EventTable;
    std::uint32_t from_ = vacant, to_ = vacant;
  };
  template <typename Change>
  void change_shape(std::size_t at, Memo& memo, const Change& change) {
    auto& index = rows_[at].shared;
    if (std::exchange(memo.from_, index) != index) {
      auto shared = shared_[index];
      change(shared.shape);
      memo.to_ = index_of(shared);
    }
    index = memo.to_;
  }
  Ids& ids(std::size_t at) { return rows_[at].ids; }
  void copy_row(std::size_t from, std::size_t to) { rows_[to] = rows_[from]; }
  void keep_first(std::size_t rows) { rows_.resize(rows); }
  void sort_by_start() {
    const auto before = [this](const Row& a, const Row& b) {
      return a.start != b.start ? a.start < b.start : starts_before(span_of(a), span_of(b));
    };
    if (!std::is_sorted(rows_.begin(), rows_.end(), before)) std::stable_sort(rows_.begin(), rows_.end(), before);
  }

 private:
#pragma pack(push, 4)
  struct Row {
    Time::rep start = 0;
    std::uint32_t length = 0;  ///< Its low bits, which hold four seconds.
    std::uint32_t shared = 0;
    Ids ids;
  };
#pragma pack(pop)
  struct Shared {
    Shape shape;
    Time::rep rest_of_length = 0;
  };
  static_assert(std::has_unique_object_representations_v<Shared>, "Shapes are compared and hashed as bytes.");
  static constexpr std::uint32_t vacant = UINT32_MAX;
  static constexpr std::size_t hints = 1024;

  Span span_of(const Row& row) const {
    return {Time(+row.start), Time(row.start + row.length + shared_[row.shared].rest_of_length)};
  }

  [[gnu::always_inline, gnu::flatten]] void pack(const Event& event, Row& row) {
    const auto length = event.length().count();
    row.start = event.start.count();
    row.length = static_cast<std::uint32_t>(length);
    row.ids = event;
    auto& guess = recent_[event.hint() % hints];
    if (guess == vacant || Shape::fields(shared_[guess].shape) != Shape::fields(event) ||
        shared_[guess].rest_of_length != length - row.length)
      guess = index_of({event, length - row.length});
    row.shared = guess;
  }

  [[gnu::noinline]] std::uint32_t index_of(const Shared& shared) {
    const auto known = slot_of(shared);
    return known != vacant ? known : add(shared);
  }

  std::uint32_t& slot_of(const Shared& shared) {
    std::array<std::uint64_t, sizeof shared / sizeof(std::uint64_t)> words{};
    std::memcpy(words.data(), &shared, sizeof shared);
    std::uint64_t hash = 0;
    for (const auto word : words) hash = (hash ^ word ^ hash >> 32U) * 0x9E3779B97F4A7C15U;
    for (hash >>= 32U;; ++hash) {
      auto& slot = slots_[hash & (slots_.size() - 1)];
      if (slot == vacant || std::memcmp(&shared_[slot], &shared, sizeof shared) == 0) return slot;
    }
  }

  std::uint32_t add(const Shared& shared) {
    auto next = static_cast<std::uint32_t>(shared_.size());
    shared_.push_back(shared);
    if (2 * shared_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), vacant);
      next = 0;
    }
    for (; next < shared_.size(); ++next) slot_of(shared_[next]) = next;
    return next - 1;
  }

  std::vector<Row> rows_;
  std::vector<Shared> shared_;
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256, vacant);  ///< A hash table of `shared_`.
  /// The latest shape with each hint. It spares most rows the hashing.
  std::vector<std::uint32_t> recent_ = std::vector<std::uint32_t>(hints, vacant);
};

}  // namespace gpudiag
