#pragma once

#include "gpudiag/rules/analysis.hpp"

namespace gpudiag {

// The parts of a report that are not findings.

Fields metrics_of(const Analysis& analysis);
Fields merge_metrics(const std::vector<Fields>& ranks, std::size_t devices);
std::vector<Table> tables_of(const Analysis& analysis, Question question);
Table gpu_use_table(const Analysis& analysis);
Table bisect_table(const Bisection& bisection);
/// For a bisection in which the command did not fail.
std::string bisect_verdict(const Analysis& analysis, const Report& report);
std::vector<Table> skew_probe_tables(const SkewProbe& probe);
std::string skew_probe_verdict(const Evidence& evidence);
/// Of one thread in turn, with pinned memory and the most kernels.
Time probed_skew(const SkewProbe& probe);
/// For a report without a warning about skew.
std::string skew_verdict(const Analysis& analysis);
Table skew_table(const Analysis& analysis);
Table ranks_table(const Analysis& analysis);
/// The ranks that are missing, or that could not be matched.
void add_rank_notes(const Analysis& analysis, std::vector<std::string>& notes);
inline constexpr const char* saving_is_for_one_rank =
    "Each saving is for one rank alone. The job gains it only if the rank that the others wait for does.";

bool ranks_above(const Finding& a, const Finding& b);
/// A cause is reported once, for the phase where it matters most.
void add_finding(std::vector<Finding>& findings, Finding finding);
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
