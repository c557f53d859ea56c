#pragma once

#include <cstdint>

// What the double of CUPTI offers in place of the CUDA runtime.
constexpr int double_endless = -1;
constexpr int double_illegal = -2;

extern "C" {
/// Opens the file that DOUBLE_DEVICE_NODE names, and loads the injection library, as cuInit does.
void double_init();
/// It takes that long, as double_init takes DOUBLE_INIT_MS. Turning records on or off meanwhile crashes.
void double_make_context(int milliseconds);
/// Enqueues a kernel on the one stream: one of that length, or one of the two above. Both give CUDA's result.
int double_launch(int microseconds);
/// Its kernels follow each other, one in 2.3 microseconds.
int double_launch_graph(int nodes);
int double_synchronize();
/// The address; 0 if the GPU's 8 GiB have no room.
std::uint64_t double_allocate(std::uint64_t bytes);
void double_free(std::uint64_t address);
/// How many of the five kinds of record are enabled that make a real launch slower.
int double_costly_kinds();
bool double_is_setting_up();
/// The tracer's thread will fault in its next flush.
void double_crash_in_flush();
/// From now on, the records go to another profiler.
void double_take_over();
/// Until the tracer has fetched and written everything, if there is one. A fixed pause would fail on a busy
/// machine.
void double_wait_for_flush();
}
