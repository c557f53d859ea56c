#pragma once

#include "gpudiag/rules/analysis.hpp"

namespace gpudiag {

// The parts of a report that are not findings.

Fields metrics_of(const Analysis& analysis);
std::vector<Table> tables_of(const Analysis& analysis);
/// For a report without a warning about skew.
std::string skew_verdict(const Analysis& analysis);
std::optional<std::string> missing_ranks(const Timeline& timeline);
std::vector<Table> usage_tables(const Evidence& evidence);
std::vector<Table> warmup_tables(const Analysis& analysis);
/// None if the evidence says nothing of a start.
std::optional<std::string> warmup_verdict(const Analysis& analysis);
void add_warmup_notes(const Analysis& analysis, std::vector<std::string>& notes);
std::optional<Picture> picture_of(const Analysis& analysis);
/// "compute", "copies" or "host"; empty if no work was traced.
std::string limit_of(const Analysis& analysis);
/// From the report's findings and limit.
std::string verdict_of(const Analysis& analysis, const Report& report);
/// What the evidence could not show, and how to record it.
std::vector<std::string> notes_of(const Analysis& analysis, const Report& report);

}  // namespace gpudiag
