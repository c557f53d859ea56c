// What the tracer keeps of the program's threads, at moments that a traced program cannot be made to hit.
#include <gtest/gtest.h>

#include "../../src/tracer/callers.hpp"
#include "../../src/tracer/turns.hpp"

namespace gpudiag::tracer {
namespace {

const CallTable::Entry launch{"cudaLaunchKernel", CallKind::launch};
const CallTable::Entry wait{"cudaDeviceSynchronize", CallKind::sync_device};

TEST(Callers, ALaunchWhoseEndWasMissedEndsWithTheNextCall) {
  Callers callers;
  callers.enter(launch, nullptr, true);
  EXPECT_TRUE(callers.is_in_a_call(this_thread_id()));
  callers.enter(wait, nullptr, true);
  EXPECT_TRUE(callers.is_in_a_call(this_thread_id()));
  callers.leave(wait);
  EXPECT_FALSE(callers.any_in_a_call());
}

TEST(Callers, AnyOtherCallOutlastsOneInsideIt) {
  Callers callers;
  callers.enter(wait, nullptr, true);
  callers.enter(launch, nullptr, true);
  callers.leave(launch);
  EXPECT_TRUE(callers.is_in_a_call(this_thread_id()));
  callers.leave(wait);
  EXPECT_FALSE(callers.any_in_a_call());
}

TEST(Turns, WorkIsLeftOutUntilTheLastThreadHasLeft) {
  Turns turns;
  int done = 0;
  const auto work = [&] { ++done; };
  turns.enter();
  turns.enter();
  turns.leave();
  EXPECT_FALSE(turns.try_to(work));
  EXPECT_EQ(done, 0);
  turns.leave();
  EXPECT_TRUE(turns.try_to(work));
  EXPECT_EQ(done, 1);
}

TEST(Turns, WorkThatIsInsistedOnIsDoneOnceWithOrWithoutATurn) {
  Turns turns;
  int done = 0;
  turns.insist_on([&] { ++done; });
  EXPECT_EQ(done, 1);
  turns.enter();
  turns.insist_on([&] { ++done; });
  EXPECT_EQ(done, 2);
}

TEST(Turns, AThreadThatEntersFromInsideTheWorkGetsThrough) {
  Turns turns;
  EXPECT_TRUE(turns.try_to([&] { turns.enter(); }));
  EXPECT_FALSE(turns.try_to([] {}));
  turns.reset();
  EXPECT_TRUE(turns.try_to([] {}));
}

}  // namespace
}  // namespace gpudiag::tracer
