#pragma once

#include <vector>

#include "gpudiag/analysis/analysis.hpp"

namespace gpudiag {

/// A piece of the window, and where its time went.
struct alignas(64) Account {
  Span span;
  Parts parts;
  std::vector<LedgerPhase::Moment>* moments = nullptr;  ///< Gets the longest of each part, if it is given.
};

/// Splits the time of each account, as the mean over the GPUs that were used. They must follow each other without a
/// gap.
void settle_accounts(const Analysis& analysis, std::vector<Account>& accounts);

/// The same for spans in any order, which may overlap.
std::vector<Parts> parts_of_spans(const Analysis& analysis, const std::vector<Span>& spans);

/// Fills in the ledger, and each loop's parts and slow steps.
void keep_ledger(Analysis& analysis);

}  // namespace gpudiag
