#pragma once

#include <vector>

#include "gpudiag/analysis/host/tracer_cost.hpp"
#include "gpudiag/analysis/kernels/occupancy.hpp"
#include "gpudiag/analysis/steps/phase.hpp"

namespace gpudiag {

/// Why a call waits for the GPU.
enum class Wait : std::uint8_t { never, sync, free, copy, launch, full_queue };

/// One call in a host thread's chain. It takes `gap`, then `cost`, submits its task, waits, and takes `tail`.
struct Action {
  Index call = none;
  Index chain = none;
  Index task = none;
  Index awaited = none;  ///< The task that it waits for.
  Index after = none;    ///< For a thread's first action: the action of another that it follows.
  Index drained = none;  ///< After a wait for a clock or a request: the task that has ended by then.
  Wait wait = Wait::never;
  Time gap{};  ///< Host work since the action before.
  Time cost{};
  Time tail{};  ///< Negative where a staged copy lets the host go early.
};

/// Where streams differ in priority, an urgent task starts on a full GPU in the room that others give up.
enum class Precedence : std::uint8_t { in_turn, urgent, gives_way };

/// Work on a GPU, or a marker of no length, such as an event.
struct Task {
  Index action = none;     ///< None for work that was enqueued before the phase, or by no known call.
  Index operation = none;  ///< The first, if it is a graph of several. None for a marker.
  Index stream = none;
  Index engine = none;  ///< A GPU's SMs, or one of its copy engines.
  Occupancy occupancy;
  Time work{};     ///< Its length with the engine to itself.
  Time latency{};  ///< From its submission to its earliest start.
  Span recorded;   ///< For building the model. A replay reads only the start of tasks without an action.
  Precedence precedence = Precedence::in_turn;
};

enum class Link : std::uint8_t { stream, barrier, event, hardware_queue, dropped };

/// `to` starts no sooner than `delay` after `from` has ended or, in a hardware queue, started.
struct Edge {
  Index from = none;
  Index to = none;
  Index cause = none;  ///< For a barrier, the action on the default stream; for an event, the action that waits.
  Link link = Link::stream;
  Time delay{};
};

/// A phase as a model that can be edited and replayed. Times count from the phase's start.
struct Program {
  std::vector<Action> actions;  ///< In the order in which the calls were made.
  std::vector<Task> tasks;
  std::vector<Edge> edges;
  Time recorded{};           ///< How long the phase really took.
  Time enqueue_cost{};       ///< Of a usual call that does not wait.
  Time latency{};            ///< Of a usual launch.
  Time node_gap = 1us;       ///< Between two kernels of a graph.
  Time gpu_from{};           ///< Until then, the GPU was busy with work that the trace does not show.
  bool time_sliced = false;  ///< Several contexts run kernels on one GPU.
};

Program build_program(const Timeline& timeline, const Workloads& workloads, const Phase& phase);

/// Takes out what gpudiag's tracer added, so that a replay is of the untraced program.
void remove_tracer_cost(const Timeline& timeline, const TracerCost& cost, Program& program);

}  // namespace gpudiag
