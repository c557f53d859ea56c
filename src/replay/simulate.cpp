#include "gpudiag/replay/simulate.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace gpudiag {
namespace {

/// An SM can draw about four times its even share of the memory bandwidth, so a quarter of them can take it all.
constexpr double crowded_footprint = 0.25;
/// Leaves no room that is only a rounding error.
constexpr double full_load = 0.999;

template <typename T>
using Earliest = std::priority_queue<T, std::vector<T>, std::greater<>>;

/// Admits tasks in order, the urgent ones first, while it has room. If they then overfill it, all run slower in
/// proportion.
struct Engine {
  double load = 0;
  double load_that_gives_way = 0;
  double footprint = 0;
  double progress = 0;  ///< Seconds of undisturbed work done by any task that was running all along.
  Time updated{};
  Index version = 0;
  Earliest<std::pair<double, Index>> running;
  std::deque<Index> waiting, urgent;

  void occupy(const Task& task, double sign) {
    load += sign * task.occupancy.share;
    footprint += sign * task.occupancy.footprint;
    if (task.precedence == Precedence::gives_way) load_that_gives_way += sign * task.occupancy.share;
  }
};

class Simulation {
 public:
  explicit Simulation(const Program& program)
      : program_(program),
        tasks_(program.tasks.size()),
        actions_(program.actions.size()),
        next_edge_(program.edges.size(), none) {
    outcome_.tasks.resize(program.tasks.size());
    for (const auto& task : program.tasks) {
      if (task.engine != none && task.engine >= engines_.size()) engines_.resize(task.engine + 1);
    }
    for (Index i = rows(program.edges); i-- > 0;) {
      const auto& edge = program.edges[i];
      if (edge.link == Link::dropped) continue;
      next_edge_[i] = std::exchange(tasks_[edge.from].first_edge, i);
      ++tasks_[edge.to].unmet;
    }
  }

  Replay run() {
    for (Index task = 0; task < rows(tasks_); ++task) {
      if (program_.tasks[task].action == none) meet(task, program_.tasks[task].recorded.start);
    }
    start_chains();
    for (run_hosts(); !events_.empty(); run_hosts()) {
      const auto [time, is_task, index, version] = events_.top();
      events_.pop();
      now_ = std::max(now_, time);
      is_task ? become_ready(index) : end_first_task(index, version);
    }
    return std::move(outcome_);
  }

 private:
  struct TaskState {
    Time ready{};
    Index unmet = 1;  ///< Its edges, and its submission.
    Index first_edge = none;
    Index first_waiter = none;
    bool ended = false;
  };
  struct ActionState {
    Time clock{};
    Index next = none;         ///< In its chain.
    Index next_waiter = none;  ///< For the same task, or to follow the same action.
    Index first_follower = none;
    bool submitted = false;
  };

  void start_chains() {
    std::unordered_map<Index, Index> last;
    for (Index i = 0; i < rows(actions_); ++i) {
      const auto& action = program_.actions[i];
      const auto [previous, first] = last.try_emplace(action.chain, i);
      if (!first)
        actions_[std::exchange(previous->second, i)].next = i;
      else if (action.after != none)
        actions_[i].next_waiter = std::exchange(actions_[action.after].first_follower, i);
      else
        runnable_.push_back(i);
    }
  }

  void run_hosts() {
    while (!runnable_.empty()) {
      const Index action = runnable_.back();
      runnable_.pop_back();
      advance(action);
    }
  }

  /// A host thread runs ahead of the GPU's clock until it has to wait.
  void advance(Index index) {
    const auto& action = program_.actions[index];
    auto& state = actions_[index];
    const bool waits = action.wait != Wait::never;
    if (action.drained != none && !state.submitted) {
      if (!tasks_[action.drained].ended) {
        state.next_waiter = std::exchange(tasks_[action.drained].first_waiter, index);
        return;
      }
      state.clock = std::max(state.clock, outcome_.tasks[action.drained].end);
    }
    if (!std::exchange(state.submitted, true)) {
      state.clock += action.gap + action.cost;
      if (action.task != none) meet(action.task, state.clock + program_.tasks[action.task].latency);
    }
    if (waits && !tasks_[action.awaited].ended) {
      state.next_waiter = std::exchange(tasks_[action.awaited].first_waiter, index);
      return;
    }
    const Time end =
        waits ? std::max(state.clock, std::max(state.clock, outcome_.tasks[action.awaited].end) + action.tail)
              : state.clock;
    const auto start = [&](Index next) {
      actions_[next].clock = end;
      runnable_.push_back(next);
    };
    for (Index follower = state.first_follower; follower != none; follower = actions_[follower].next_waiter)
      start(follower);
    if (state.next != none) start(state.next);
  }

  void meet(Index task, Time time) {
    auto& state = tasks_[task];
    state.ready = std::max({state.ready, time, program_.gpu_from});
    if (--state.unmet == 0) events_.emplace(state.ready, true, task, 0);
  }

  void release(Index task, bool at_start) {
    for (Index i = tasks_[task].first_edge; i != none; i = next_edge_[i]) {
      const auto& edge = program_.edges[i];
      if ((edge.link == Link::hardware_queue) == at_start) meet(edge.to, now_ + edge.delay);
    }
  }

  void begin(Index task) {
    outcome_.tasks[task].start = now_;
    release(task, true);
  }

  void end(Index task) {
    outcome_.tasks[task].end = now_;
    tasks_[task].ended = true;
    if (program_.tasks[task].action != none && program_.tasks[task].operation != none) outcome_.length = now_;
    release(task, false);
    for (Index waiter = tasks_[task].first_waiter; waiter != none; waiter = actions_[waiter].next_waiter)
      runnable_.push_back(waiter);
  }

  void become_ready(Index task) {
    const Index engine = program_.tasks[task].engine;
    if (engine == none) {
      begin(task);
      return end(task);
    }
    auto& queues = catch_up(engines_[engine]);
    (program_.tasks[task].precedence == Precedence::urgent ? queues.urgent : queues.waiting).push_back(task);
    admit(engine);
  }

  void end_first_task(Index index, Index version) {
    if (engines_[index].version != version) return;
    auto& engine = catch_up(engines_[index]);
    const Index task = engine.running.top().second;
    engine.running.pop();
    engine.occupy(program_.tasks[task], -1);
    end(task);
    admit(index);
  }

  Engine& catch_up(Engine& engine) {
    const Time passed = now_ - std::exchange(engine.updated, now_);
    engine.progress += seconds(passed) / std::max(1.0, engine.load);
    if (engine.running.size() > 1 && engine.footprint > crowded_footprint) outcome_.crowded += passed;
    return engine;
  }

  void admit(Index index) {
    auto& engine = engines_[index];
    const auto start_first_of = [&](std::deque<Index>& queue) {
      const auto& task = program_.tasks[queue.front()];
      engine.occupy(task, 1);
      engine.running.emplace(engine.progress + seconds(task.work), queue.front());
      begin(queue.front());
      queue.pop_front();
    };
    while (!engine.urgent.empty() && engine.load - engine.load_that_gives_way < full_load)
      start_first_of(engine.urgent);
    while (!engine.waiting.empty() && engine.load < full_load) start_first_of(engine.waiting);
    ++engine.version;
    if (engine.running.empty()) return;
    const double left = std::max(0.0, engine.running.top().first - engine.progress) * std::max(1.0, engine.load);
    events_.emplace(now_ + from_seconds(left), false, index, engine.version);
  }

  const Program& program_;
  std::vector<TaskState> tasks_;
  std::vector<ActionState> actions_;
  std::vector<Index> next_edge_;
  std::vector<Index> runnable_;
  std::vector<Engine> engines_;
  Earliest<std::tuple<Time, bool, Index, Index>> events_;  ///< A task is ready, or an engine's first task ends.
  Time now_{};
  Replay outcome_;
};

}  // namespace

Replay simulate(const Program& program) { return Simulation(program).run(); }

}  // namespace gpudiag
