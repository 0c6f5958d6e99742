#include "common/job/job_file.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/job/job_rules.h"
#include "common/job/monitor.h"
#include "tests/small_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

constexpr char kJob[] = R"(data:
  train: rows.csv
  label: y
model:
  - flatten
  - dense: {units: 3, activation: {leaky_relu: {negative_slope: 0.1}}}
loss: cross_entropy
)";

class JobFileTest : public testing::Test {
 protected:
  absl::StatusOr<JobFile> Load(const std::string& text,
                               const std::vector<std::string>& overrides = {}) {
    const std::string path = folder_->path() + "/shop.yaml";
    EXPECT_EQ(WriteDurably(path, text), absl::OkStatus());
    return JobFile::Load(path, overrides);
  }
  static std::string With(const std::string& from, const std::string& to) {
    return absl::StrReplaceAll(kJob, {{from, to}});
  }
  static std::string Plus(const std::string& lines) {
    return kJob + lines + "\n";
  }
  const std::string& folder() const { return folder_->path(); }

 private:
  const std::unique_ptr<PrivateFolder> folder_ = *PrivateFolder::Create();
};

TEST_F(JobFileTest, ReadsBareWordsMapsAndListsOfOne) {
  ASSERT_OK_AND_ASSIGN(
      const JobFile file,
      Load(Plus("metrics: accuracy\noptimizer: sgd\nepochs: 1e3")));
  const v1::JobSpec& job = file.spec();
  EXPECT_EQ(job.name(), "shop");
  EXPECT_THAT(job.data().train(), ElementsAre(folder() + "/rows.csv"));
  EXPECT_TRUE(job.model(0).has_flatten());
  EXPECT_EQ(job.model(1).dense().activation().leaky_relu().negative_slope(),
            0.1);
  EXPECT_TRUE(job.metrics(0).has_accuracy());
  EXPECT_EQ(job.optimizer().sgd().learning_rate(), 0.01);
  EXPECT_EQ(job.epochs(), 1000);
}

TEST_F(JobFileTest, AcceptsKerasSpellings) {
  ASSERT_OK_AND_ASSIGN(const JobFile file,
                       Load(kJob, {"loss=SparseCategoricalCrossentropy",
                                   "metrics=[AUC, sparse_categorical_accuracy]",
                                   "model.0=MaxPooling2D", "optimizer=Adam",
                                   "early_stopping.monitor=acc"}));
  EXPECT_TRUE(file.spec().loss().has_cross_entropy());
  EXPECT_TRUE(file.spec().metrics(0).has_auc());
  EXPECT_TRUE(file.spec().model(0).has_max_pooling2d());
  EXPECT_EQ(
      MonitoredMetric(file.spec(), file.spec().early_stopping().monitor()),
      "accuracy");
}

TEST_F(JobFileTest, ReadsWhatWindowsEditorsSave) {
  ASSERT_OK_AND_ASSIGN(const JobFile clean, Load(kJob));
  ASSERT_OK_AND_ASSIGN(const JobFile saved,
                       Load("\xEF\xBB\xBF" + With("\n", "\r\n")));
  EXPECT_EQ(saved.spec().SerializeAsString(), clean.spec().SerializeAsString());
}

TEST_F(JobFileTest, OverridesReachAnyKey) {
  ASSERT_OK_AND_ASSIGN(
      const JobFile file,
      Load(Plus("optimizer: adam\nseed: 4"),
           {"model[1].dense.units=5", "optimizer.sgd.momentum=0.5",
            "data.csv.delimiter=,", "data.ignore=[a, b]", "data.train=*.csv",
            "seed="}));
  const v1::JobSpec& job = file.spec();
  EXPECT_EQ(job.model(1).dense().units(), 5);
  EXPECT_TRUE(job.model(1).dense().activation().has_leaky_relu());
  EXPECT_EQ(job.optimizer().sgd().momentum(), 0.5);
  EXPECT_EQ(job.data().csv().delimiter(), ",");
  EXPECT_THAT(job.data().ignore(), ElementsAre("a", "b"));
  EXPECT_THAT(job.data().train(), ElementsAre(folder() + "/*.csv"));
  EXPECT_EQ(job.seed(), 0);
}

TEST_F(JobFileTest, EachMistakeNamesItsLineAndItsFix) {
  const std::pair<std::string, std::string> cases[] = {
      {Plus("epoch: 3"),
       R"(shop.yaml:8: epoch: unknown key; did you mean "epochs"?)"},
      {With("units", "unit"),
       R"(:6: model[1].dense.unit: unknown key; did you mean "units"?)"},
      {With("flatten", "flaten"),
       R"(:5: model[0].flaten: unknown name; did you mean "flatten"?)"},
      {Plus("validation_split: 0.1"),
       "does it belong at data.validation_split?"},
      {With("units: 3", "units:3"), "with a space after the colon"},
      {With("units: 3", "units: 0"),
       ":6: model[1].dense.units: must be at least 1"},
      {With("units: 3", "units: 2.5"), "must be a whole number"},
      {With("units: 3", "units: 99999999999"), "is too large"},
      {With("units: 3, ", ""), ":6: model[1].dense.units: is missing"},
      {With("- flatten", "- dense: 4"),
       ":5: model[0].dense: must be a map such as {units: ...}"},
      {With("- flatten", "- dense:\n    units: 4"),
       ":5: model[0]: must be one name"},
      {With("loss: cross_entropy\n", ""), "shop.yaml: loss: is missing"},
      {With("  label", "\tlabel"), "shop.yaml:3: is not valid YAML"},
      {Plus("loss: mse"), ":8: loss: is given twice"},
      {Plus("lanes: 6"), ":8: lanes: must be a power of two, such as 4 or 8"},
      {Plus("name: ../up"), ":8: name: must be"},
      {Plus("metrics: [mae]"), ":8: metrics[0]: mae means nothing"},
      {Plus("optimizer: {sgd: {learning_rate: nan}}"),
       "must be a finite number"},
      {Plus("early_stopping: {patience: 2}"),
       R"(:8: early_stopping.monitor: "val_loss" is never computed; set data.validation)"},
      {Plus("early_stopping: {monitor: auc}"),
       "add it under metrics, or monitor one of loss"},
      {"", "is not a job"},
      {Plus("---\nepochs: 2"), "is not a job"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(Load(text), IsBadInput(message)) << text;
}

TEST_F(JobFileTest, MistakesInOverridesBlameTheOverride) {
  EXPECT_THAT(Load(kJob, {"epochs=0"}),
              IsBadInput("--set epochs: must be at least 1"));
  EXPECT_THAT(
      Load(kJob, {"data.lable=y"}),
      IsBadInput(R"(--set data.lable: unknown key; did you mean "label"?)"));
  EXPECT_THAT(Load(kJob, {"model.2=relu"}),
              IsBadInput("has 2 items, numbered from 0"));
  EXPECT_THAT(Load(kJob, {"epochs"}), IsBadInput("key.path=value"));
}

TEST_F(JobFileTest, RefusesJobsPastItsLimits) {
  EXPECT_THAT(Load(Plus("#" + std::string(1 << 20, 'x'))),
              IsBadInput("larger than the limit"));
  EXPECT_THAT(Load("data: " + std::string(100'000, '[')),
              IsBadInput("nested too deeply"));
  std::string aliases = "&a " + std::string(100'000, 'x');
  for (int i = 0; i < 1000; ++i) aliases += ", *a";
  EXPECT_THAT(Load(With("label: y", absl::StrCat("ignore: [", aliases, "]"))),
              IsBadInput("with its aliases written out"));
}

TEST(JobRulesTest, DefaultLanesFollowTheBatchSize) {
  for (const auto& [batch, lanes] : {std::pair{1, 1},
                                     {31, 1},
                                     {32, 2},
                                     {100, 4},
                                     {128, 8},
                                     {256, 16},
                                     {9999, 16}}) {
    EXPECT_EQ(LaneCount(SmallJob({absl::StrCat("batch_size=", batch)})), lanes);
  }
}

}  // namespace
}  // namespace lockstep
