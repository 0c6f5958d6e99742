#include "common/protocol/reducer.h"

#include "tests/status_assertions.h"

namespace lockstep {
namespace {

v1::SumChunk Part(LaneRange lanes, float value, int64_t round = 0) {
  v1::SumChunk part;
  part.set_round(round);
  part.set_first_lane(lanes.first);
  part.set_lane_count(lanes.count);
  part.set_gradient(CopyToCord({&value, 1}));
  return part;
}

std::optional<float> Add(Reducer& reducer, const v1::SumChunk& part) {
  const std::optional<v1::SumChunk> sum = reducer.Add(part).value();
  if (!sum) return std::nullopt;
  float value = 0;
  CopyFromCord(sum->gradient(), {&value, 1});
  return value;
}

TEST(ReducerTest, AddsInTreeOrderWhateverTheOrderOfArrival) {
  Reducer reducer({{0, 1}, {1, 1}, {2, 1}, {3, 1}});
  // From left to right they would add up to 1, and as they arrive to 2.
  EXPECT_EQ(Add(reducer, Part({2, 1}, -1e8)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({0, 1}, 1e8)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({3, 1}, 1)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({1, 1}, 1)), 0);
}

TEST(ReducerTest, DropsRepeatedAndLateParts) {
  Reducer reducer({{0, 1}, {1, 1}});
  EXPECT_EQ(Add(reducer, Part({0, 1}, 1)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({0, 1}, 1)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({1, 1}, 2)), 3);
  EXPECT_EQ(Add(reducer, Part({0, 1}, 10, 1)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({1, 1}, 2)), std::nullopt);
  EXPECT_EQ(Add(reducer, Part({1, 1}, 20, 1)), 30);
}

TEST(ReducerTest, RefusesPartsThatDoNotFit) {
  Reducer reducer({{0, 1}, {1, 1}});
  EXPECT_THAT(reducer.Add(Part({0, 2}, 1)),
              FailsWith(absl::StatusCode::kInternal, "lanes"));
  ASSERT_OK(reducer.Add(Part({0, 1}, 1)));
  v1::SumChunk empty = Part({1, 1}, 1);
  empty.clear_gradient();
  EXPECT_THAT(reducer.Add(empty),
              FailsWith(absl::StatusCode::kInternal, "size"));
}

}  // namespace
}  // namespace lockstep
