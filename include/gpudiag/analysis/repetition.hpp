#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gpudiag {

/// One call of a thread, as far as it tells one place in a loop from another.
struct Token {
  /// Signs that a run of tokens is a whole step, and not one layer of a model.
  enum Mark : std::uint8_t { plain, meets_the_host, optimises };

  std::uint32_t value : 30;  ///< Counted from 0.
  Mark mark : 2;
};

/// A pattern that repeats, in one or more runs with other work between them.
/// Step i of a run holds the tokens from `run[i]` up to `run[i + 1]`.
struct Repetition {
  std::vector<std::vector<std::size_t>> runs;
};

/// The loops of a sequence, those that explain most first. Steps may differ a little, and a few may differ a lot.
std::vector<Repetition> find_repetitions(const std::vector<Token>& tokens);

/// Where the kernels differ from step to step, as with each input's size, a few steps can look like one. This cuts
/// them apart at a wait that the others have once.
void split_merged_steps(const std::vector<Token>& tokens, std::vector<std::size_t>& run);

}  // namespace gpudiag
