#include "common/plan/classes.h"

#include "absl/status/status_macros.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

absl::StatusOr<v1::Categories> Order(const std::vector<std::string>& labels,
                                     int outputs,
                                     const std::string& key = "seed=0") {
  v1::Label label;
  ABSL_RETURN_IF_ERROR(
      OrderClasses(OutputsOf(SmallJob({"loss=cross_entropy", key}))[0], {},
                   labels, outputs, "model[0]", label));
  return label.classes();
}

TEST(ClassesTest, IndicesKeepTheirPlaceAndOtherLabelsAreSorted) {
  EXPECT_THAT(Order({"3", "0"}, 4)->values(), ElementsAre("0", "1", "2", "3"));
  EXPECT_THAT(Order({"10", "2", "1"}, 3)->values(),
              ElementsAre("1", "2", "10"));
  EXPECT_THAT(Order({"1", "-1"}, 1, "loss=bce")->values(),
              ElementsAre("-1", "1"));
  EXPECT_THAT(Order({"yes", "no"}, 5)->values(), ElementsAre("no", "yes"));
  EXPECT_THAT(Order({"TRUE", "false"}, 2)->values(),
              ElementsAre("false", "TRUE"));
}

TEST(ClassesTest, TheJobMayListThem) {
  EXPECT_THAT(Order({"a", "b"}, 3, "data.classes=[c, b, a]")->values(),
              ElementsAre("c", "b", "a"));
  EXPECT_THAT(Order({"a", "b"}, 3, "data.classes=[a, c]"),
              IsBadInput(R"(lacks the label "b")"));
  EXPECT_THAT(Order({"1", "2"}, 3, "data.classes=[1, 2, 2.0]"),
              IsBadInput("listed twice"));
}

TEST(ClassesTest, RefusesClassesThatTheModelCannotTellApart) {
  EXPECT_THAT(Order({"a", "b", "c"}, 2), IsBadInput("give this layer 3 units"));
  EXPECT_THAT(Order({"a", "b", "c"}, 1, "loss=bce"),
              IsBadInput("needs 2 classes"));
  EXPECT_THAT(Order({"a", "b", "c"}, 3, "metrics=auc"),
              IsBadInput("auc needs 2 classes"));
  EXPECT_THAT(Order({"a"}, 2), IsBadInput("nothing to tell apart"));
}

}  // namespace
}  // namespace lockstep
