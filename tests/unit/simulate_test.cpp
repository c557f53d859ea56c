// Each expected time is worked out by hand, in microseconds, from the rules in docs/replay.md.
#include "gpudiag/replay/simulate.hpp"

#include <gmock/gmock.h>

#include "gpudiag/replay/edits.hpp"

namespace gpudiag {
namespace {

using testing::ElementsAre;
using testing::Pair;

class Paper {
 public:
  /// A call that costs the host 10 µs after `gap`. Its task can start 5 µs later.
  Index launch(int gap, int work, float share = 1, Index engine = 0, Index chain = 0) {
    auto& action = add(gap, chain);
    action.cost = 10us;
    action.task = rows(program.tasks);
    program.tasks.push_back({rows(program.actions) - 1, 0, 0, engine, {share, share}, work * 1us, 5us, {}});
    return action.task;
  }
  /// It returns 2 µs after the task ends.
  Index sync(Index task) {
    auto& action = add(0, 0);
    action.wait = Wait::sync;
    action.awaited = task;
    action.tail = 2us;
    return rows(program.actions) - 1;
  }
  void order(Index from, Index to, Link link = Link::stream) { program.edges.push_back({from, to, 0, link, 1us}); }

  std::vector<std::pair<int, int>> times() const {
    std::vector<std::pair<int, int>> spans;
    for (const auto& task : simulate(program).tasks) spans.emplace_back(task.start / 1us, task.end / 1us);
    return spans;
  }

  Program program;

 private:
  Action& add(int gap, Index chain) {
    auto& action = program.actions.emplace_back();
    action.chain = chain;
    action.gap = gap * 1us;
    return action;
  }
};

TEST(Simulate, GivesTheManualsExampleAndItsSaving) {
  Paper paper;
  const Index first = paper.launch(40, 100);
  const Index sync = paper.sync(first);
  paper.order(first, paper.launch(40, 100));
  EXPECT_THAT(paper.times(), ElementsAre(Pair(55, 155), Pair(212, 312)));
  drop_call(paper.program, sync);
  EXPECT_THAT(paper.times(), ElementsAre(Pair(55, 155), Pair(156, 256)));
  EXPECT_EQ(simulate(paper.program).length, 256us);
}

TEST(Simulate, StartsAnUrgentKernelBesideOneThatGivesWayAndElseNext) {
  for (const auto& [first, start] : {std::pair(Precedence::gives_way, 35), {Precedence::in_turn, 115}}) {
    Paper paper;
    const Index running = paper.launch(0, 100);
    paper.launch(0, 100);
    const Index urgent = paper.launch(0, 10);
    paper.program.tasks[running].precedence = first;
    paper.program.tasks[urgent].precedence = Precedence::urgent;
    EXPECT_EQ(paper.times()[urgent].first, start);
  }
}

TEST(Simulate, RunsSmallKernelsSideBySideAndFullOnesInTurn) {
  for (const auto& [share, second] : {std::pair(0.5F, std::pair(25, 125)), {1.0F, {115, 215}}}) {
    Paper paper;
    paper.launch(0, 100, share);
    paper.launch(0, 100, share);
    EXPECT_THAT(paper.times(), ElementsAre(Pair(15, 115), second));
  }
}

TEST(Simulate, SlowsKernelsThatOverfillTheGpu) {
  Paper paper;
  paper.launch(0, 110, 0.75);
  paper.launch(0, 200, 0.75);
  // From 25 both run at two thirds of their speed. The first has 100 left, and the second then has 100 left too.
  EXPECT_THAT(paper.times(), ElementsAre(Pair(15, 175), Pair(25, 275)));
  EXPECT_EQ(simulate(paper.program).crowded, 150us);
}

TEST(Simulate, RunsACopyBesideAFullGpu) {
  Paper paper;
  paper.launch(0, 100);
  paper.launch(0, 50, 1, 1);
  EXPECT_THAT(paper.times(), ElementsAre(Pair(15, 115), Pair(25, 75)));
}

TEST(Simulate, HoldsAHardwareQueueOnlyUntilTheWorkAheadStarts) {
  Paper paper;
  const Index first = paper.launch(0, 100, 0.1F);
  const Index second = paper.launch(0, 100, 0.1F);
  paper.order(first, second);
  paper.order(second, paper.launch(0, 100, 0.1F), Link::hardware_queue);
  EXPECT_THAT(paper.times(), ElementsAre(Pair(15, 115), Pair(116, 216), Pair(117, 217)));
  drop_edges(paper.program, Link::hardware_queue, {0});
  EXPECT_THAT(paper.times().back(), Pair(35, 135));
}

TEST(Simulate, LetsOneThreadRunOnWhileAnotherWaits) {
  Paper paper;
  paper.sync(paper.launch(0, 100, 0.1F));
  paper.launch(20, 10, 0.1F, 0, 1);
  paper.launch(0, 10, 0.1F);
  EXPECT_THAT(paper.times(), ElementsAre(Pair(15, 115), Pair(35, 45), Pair(132, 142)));
}

}  // namespace
}  // namespace gpudiag
