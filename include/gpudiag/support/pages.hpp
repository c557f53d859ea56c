#pragma once

#include <cstddef>
#include <vector>

namespace gpudiag {

// Faulting a large table in by small pages takes as long as filling it. Both of these are only hints.

void ask_for_huge_pages(void* start, std::size_t bytes);
/// Leaves what the memory holds as it is, so another thread may be writing to it.
void fault_in(void* start, std::size_t bytes);

template <typename Row>
void reserve_large(std::vector<Row>& table, std::size_t rows) {
  table.reserve(rows);
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a row may be a pointer.
  ask_for_huge_pages(table.data(), table.capacity() * sizeof(Row));
}

template <typename Row>
std::vector<Row> large_table(std::size_t rows, const Row& value) {
  std::vector<Row> table;
  reserve_large(table, rows);
  table.assign(rows, value);
  return table;
}

}  // namespace gpudiag
