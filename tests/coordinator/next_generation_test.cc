#include "coordinator/run/next_generation.h"

#include <deque>

#include "tests/coordinator/script.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class NextGenerationTest : public testing::Test {
 protected:
  static constexpr uint64_t kLineage = 7;

  // Members get the ids 1, 2 and so on.
  HaltedMember& AddMember(const v1::Report& held, uint64_t lineage = kLineage) {
    v1::Halted& answer = answers_.emplace_back();
    answer.set_lineage(lineage);
    *answer.mutable_report() = held;
    members_.push_back({std::ssize(members_) + 1, 4, &answer});
    return members_.back();
  }

  void AddCheckpoint(int64_t steps) {
    const v1::Report report = StateAt(steps);
    *run_.checkpoints.emplace_back().mutable_state() = report.state();
    run_.history.assign(report.epochs().begin(), report.epochs().end());
  }

  // Throws, and so fails the test, if the step is another.
  template <typename Step>
  Step Next(int share = 4) {
    const NextGeneration next =
        DecideNextGeneration(run_, members_, share, Placement(), true);
    ranking_ = next.ranking;
    return std::get<Step>(next.step);
  }

  StoredRun run_ = {
      .id = 1, .job = ScriptJob(), .lineage = kLineage, .plan = ScriptPlan()};
  std::deque<v1::Halted> answers_;
  std::vector<HaltedMember> members_;
  std::vector<WorkerId> ranking_;
};

TEST_F(NextGenerationTest, MembersThatAllHoldTheNewestStateNeedNoFile) {
  AddCheckpoint(3);
  AddMember(StateAt(7));
  AddMember(StateAt(7));
  const auto train = Next<NextGeneration::Train>();
  EXPECT_THAT(train.lanes, ElementsAre(Pair(1, 2), Pair(2, 2)));
  EXPECT_EQ(train.state.outcome().steps(), 7);
  EXPECT_EQ(train.file, nullptr);
}

TEST_F(NextGenerationTest, TheMemberThatIsAheadSavesAndLeads) {
  AddMember(StateAt(6));
  AddMember(StateAt(7));
  EXPECT_EQ(Next<NextGeneration::Save>().holder_rank, 0);
  EXPECT_THAT(ranking_, ElementsAre(2, 1));

  AddCheckpoint(7);
  const auto train = Next<NextGeneration::Train>();
  EXPECT_THAT(train.holders, ElementsAre(2));
  EXPECT_EQ(train.file, &run_.checkpoints.back());
}

TEST_F(NextGenerationTest, AMemberThatLeavesStillHandsOverItsState) {
  AddMember(StateAt(7)).capacity = 0;
  AddMember(StateAt(6));
  EXPECT_EQ(Next<NextGeneration::Save>().holder_rank, 1);
  EXPECT_THAT(ranking_, ElementsAre(2, 1));
}

TEST_F(NextGenerationTest, IgnoresStatesThatAreOlderForeignOrPastTheEnd) {
  AddCheckpoint(5);
  AddMember(StateAt(4));
  AddMember(StateAt(9), kLineage + 1);
  AddMember(StateAt(31));
  const auto train = Next<NextGeneration::Train>();
  EXPECT_EQ(train.state.outcome().steps(), 5);
  EXPECT_THAT(train.holders, IsEmpty());
}

TEST_F(NextGenerationTest, ReplicasAreComparedBeforeTheirEpochsAreRecorded) {
  AddMember(StateAt(22));
  EXPECT_EQ(Next<NextGeneration::RecordEpochs>().epochs.size(), 2);
  AddMember(StateAt(22, "with a flipped bit"));
  EXPECT_THAT(Next<NextGeneration::Rewind>().disagreement.suspects,
              ElementsAre(1, 2));
}

TEST_F(NextGenerationTest, ARunKeepsItsShareOrNobodyIfThatCannotHoldIt) {
  AddCheckpoint(7);
  AddMember(StateAt(7)).capacity = 2;
  AddMember(StateAt(7)).capacity = 2;
  AddMember(StateAt(7)).capacity = 2;
  EXPECT_EQ(Next<NextGeneration::Train>(/*share=*/2).keep, 2);
  Next<NextGeneration::ReleaseAll>(/*share=*/1);
}

TEST_F(NextGenerationTest, AFailedRunSavesOnlyIfItsDataWasAtFault) {
  AddMember(StateAt(7));
  run_.stopped.emplace().set_state(v1::RUN_STATE_FAILED);
  Next<NextGeneration::ReleaseAll>(/*share=*/0);
  run_.stopped->set_bad_input(true);
  Next<NextGeneration::Save>(/*share=*/0);
}

TEST_F(NextGenerationTest, ARunStartsWithItsPlanAndEndsWithItsLastCheckpoint) {
  AddMember(StateAt(30));
  run_.plan.reset();
  EXPECT_EQ(Next<NextGeneration::Plan>().keep, 1);
  run_.plan = ScriptPlan();
  AddCheckpoint(30);
  Next<NextGeneration::Succeed>();
}

}  // namespace
}  // namespace lockstep::coordinator
