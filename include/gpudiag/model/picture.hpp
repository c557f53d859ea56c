#pragma once

#include <string>
#include <vector>

#include "gpudiag/model/strings.hpp"
#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// One step of the loop, with a row for each stream or GPU.
struct Picture {
  struct Row {
    std::string label;
    std::vector<Span> kernels;  ///< From the step's start. For a thread, the calls that launch.
    std::vector<Span> copies;   ///< For a thread, its other calls.
  };
  std::string caption;
  Time length{};
  std::vector<Row> rows;
};

/// The whole trace, with a row for each thread and stream, and few enough bars to draw.
struct Chart {
  enum class Kind { kernel, copy, call, wait, range };
  struct Bar : Span {
    StringId name = 0;
    std::uint32_t count = 1;  ///< Of the events that were merged into it.
    Kind kind = Kind::kernel;
  };
  struct Row {
    std::string label;
    std::vector<Bar> bars;
  };

  Span span;
  std::vector<std::string> names;
  std::vector<Row> rows;
  std::size_t rows_left_out = 0;
  bool merged = false;
};

}  // namespace gpudiag
