#include <gtest/gtest.h>

#include <random>

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {
namespace {

/// A shape that `fields` gave only in part would come back changed, so this compares its bytes.
template <typename Event>
bool are_alike(const Event& a, const Event& b) {
  const auto same_bytes = [](const auto& one, const auto& other) {
    return std::memcmp(&one, &other, sizeof one) == 0;
  };
  using Shape = typename Event::Shape;
  using Ids = typename Event::Ids;
  return a.start == b.start && a.end == b.end && same_bytes(Shape(a), Shape(b)) && same_bytes(Ids(a), Ids(b));
}

/// Few values of each field, so that shapes and starts recur, and lengths on both sides of 32 bits.
template <typename Event>
Event random_event(std::mt19937& random) {
  std::array<std::uint8_t, sizeof(typename Event::Shape)> bytes{};
  for (int i = 0; i < 2; ++i) bytes[random() % bytes.size()] = 1;
  typename Event::Shape shape;
  std::memcpy(static_cast<void*>(&shape), bytes.data(), bytes.size());
  const std::array<Time, 6> lengths{0ns, 5us, Time(UINT32_MAX), Time(UINT32_MAX) + 1ns, 9s, 24h * 29};
  const Time start = 1h * (static_cast<int>(random() % 50) - 25);
  Event event{{start, start + lengths[random() % lengths.size()]}, shape, {}};
  event.correlation = random();
  return event;
}

template <typename Event>
class EventTables : public testing::Test {};
using Events = testing::Types<Call, Operation>;
TYPED_TEST_SUITE(EventTables, Events);

TYPED_TEST(EventTables, HoldWhatAPlainListWouldThroughChangesAndASort) {
  using Shape = typename TypeParam::Shape;
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    EventTable<TypeParam> table;
    std::vector<TypeParam> list;
    typename EventTable<TypeParam>::Memo memo;
    for (int i = 0; i < 3000; ++i) {
      table.push_back(list.emplace_back(random_event<TypeParam>(random)));
      const auto replaced = random() % list.size();
      table.set(replaced, list[replaced] = random_event<TypeParam>(random));
      const auto move = [](Shape& shape) { ++shape.stream; };
      const auto moved = random() % list.size();
      table.push_back(list.emplace_back(TypeParam(list[moved])));
      for (const auto at : {moved, list.size() - 1}) {
        move(list[at]);
        table.change_shape(at, memo, move);
      }
    }
    table.sort_by_start();
    std::stable_sort(list.begin(), list.end(), starts_before);
    EXPECT_TRUE(std::equal(list.begin(), list.end(), table.begin(), table.end(), are_alike<TypeParam>))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpudiag
