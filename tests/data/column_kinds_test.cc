#include <set>

#include "arrow/builder.h"
#include "arrow/record_batch.h"
#include "common/data/columns/kind_table.h"
#include "common/data/columns/time_names.h"
#include "common/data/features/kind_detection.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/table_fit.h"
#include "common/data/spec/input_specs.h"
#include "glog/logging.h"
#include "gmock/gmock.h"

namespace lockstep {
namespace {

using ColumnTexts = std::vector<std::string>;

// Takes one column, "x", through the first pass, in tasks of `task_rows` rows.
class OneColumn {
 public:
  explicit OneColumn(ColumnTexts cells) : cells_(std::move(cells)) {}

  v1::DataSpec& spec() { return spec_; }

  absl::StatusOr<v1::Encoding> Fit(int task_rows) const {
    v1::FitTask task;
    if (!spec_.has_text()) {
      absl::StatusOr<v1::Feature> feature = Detect(task_rows);
      if (!feature.ok()) return feature.status();
      *task.add_features() = *feature;
    }
    const DataConfig config = {spec_, {Input()}};
    TableFit leader(config, task);
    for (int begin = 0; begin < std::ssize(cells_); begin += task_rows) {
      Batch batch = Whole().Slice(begin, task_rows);
      const std::vector uses(batch.rows(), TableFit::kTraining);
      TableFit worker(config, task);
      CHECK_EQ(worker.Add(batch, batch, {}, uses), absl::OkStatus());
      v1::ScanResult result;
      worker.Save(result);
      CHECK_EQ(leader.Merge(result), absl::OkStatus());
    }
    v1::Plan plan;
    plan.mutable_encoding()->set_version(kEncodingVersion);
    absl::Status finished = leader.Finish(
        {std::ssize(cells_), v1::Encoder::default_instance(), {}}, plan);
    if (!finished.ok()) return finished;
    return plan.encoding();
  }

  Batch Whole() const {
    arrow::StringBuilder builder;
    CHECK(builder.AppendValues(cells_).ok());
    return {arrow::RecordBatch::Make(arrow::schema({{"x", arrow::utf8()}}),
                                     cells_.size(), {*builder.Finish()}),
            "x.csv", 2, syntax_};
  }

 private:
  absl::StatusOr<v1::Feature> Detect(int task_rows) const {
    v1::ColumnEvidence evidence;
    for (int begin = 0; begin < std::ssize(cells_); begin += task_rows) {
      Batch batch = Whole().Slice(begin, task_rows);
      v1::ColumnEvidence own;
      CHECK_EQ(SurveyCells(batch, 0, batch.AllRows(), own), absl::OkStatus());
      MergeEvidence(own, evidence);
    }
    std::vector<std::string> notes;
    return KindDetector(spec_, Input()).DetectFeature("x", evidence, notes);
  }

  InputConfig Input() const { return {InputsOf(spec_)[0]}; }

  const ColumnTexts cells_;
  const CellSyntax syntax_;
  v1::DataSpec spec_;
};

struct KindCase {
  std::string name;
  ColumnTexts cells;
  std::string_view kind;
  int64_t inputs;
  void (*edit)(v1::DataSpec&) = [](v1::DataSpec&) {};
};

// A new kind is tested by being listed here. Arrays and images are not text,
// so tests/cli/columns has theirs.
std::vector<KindCase> KindCases() {
  return {
      {"Numbers", {"1", "2.5", "", "-4"}, "number", 1},
      {"MixedFlags", {"true", "0", "1", "FALSE"}, "number", 1},
      {"Words", {"red", "green", "", "red"}, "category", 3},
      {"Dates", {"2024-01-31", "", "2024-03-01", "2025-07-09"}, "calendar", 21},
      {"Times", {"08:30", "17:45", "23:00", ""}, "calendar", 25},
      {"ListedCodes",
       {"7", "8", "9", "7"},
       "category",
       4,
       [](v1::DataSpec& spec) { spec.add_categorical("x"); }},
      {"ListedDays",
       {"45000", "45001", "45100", ""},
       "calendar",
       21,
       [](v1::DataSpec& spec) { spec.add_spreadsheet_dates("x"); }},
      {"Ids",
       {"7", "u1", "", "7.0"},
       "ids",
       1,
       [](v1::DataSpec& spec) { spec.mutable_ids()->add_columns("x"); }},
      {"HashedIds",
       {"7", "u1", "", "7.0"},
       "ids",
       1,
       [](v1::DataSpec& spec) {
         spec.mutable_ids()->add_columns("x");
         spec.mutable_ids()->set_hash_buckets(10);
       }},
      {"Text",
       {"a cat sat", "a dog sat", "", "the cat"},
       "text",
       5,
       [](v1::DataSpec& spec) {
         spec.mutable_text()->add_columns("x");
         spec.mutable_text()->set_length(5);
       }},
  };
}

class ColumnKindTest : public testing::TestWithParam<KindCase> {
 protected:
  ColumnKindTest() : column_(GetParam().cells) {
    GetParam().edit(column_.spec());
    encoding_ = column_.Fit(/*task_rows=*/100).value();
  }

  OneColumn column_;
  v1::Encoding encoding_;
};

TEST_P(ColumnKindTest, IsDetectedAndDescribed) {
  const std::vector<ColumnEncoding> columns = ColumnEncodings(encoding_);
  ASSERT_EQ(columns.size(), 1);
  EXPECT_EQ(columns[0].kind.traits().name, GetParam().kind);
  EXPECT_NE(columns[0].kind.Describe(columns[0], column_.spec()).encoding, "");
  EXPECT_EQ(InputShape(encoding_), Shape{GetParam().inputs});
  EXPECT_TRUE(HasSoundColumns(encoding_));
}

TEST_P(ColumnKindTest, TheEncodingDoesNotDependOnTheTasks) {
  for (const int task_rows : {1, 3}) {
    EXPECT_EQ(column_.Fit(task_rows).value().SerializeAsString(),
              encoding_.SerializeAsString());
  }
}

TEST_P(ColumnKindTest, ThePackerWritesExactlyWhatTheLayoutPromises) {
  RowEncoder encoder(encoding_);
  const RowLayout& layout = encoder.layout();
  Batch batch = column_.Whole();
  for (const int row : batch.AllRows()) {
    std::vector<float> packed(layout.width(), NAN);
    ASSERT_EQ(encoder.PackFeatures(batch, {row}, {packed.data()}),
              absl::OkStatus());
    EXPECT_TRUE(std::isnan(packed[layout.label()]));
    std::vector<float> input(layout.input_width(), NAN);
    layout.Unpack(packed.data(), input.data());
    EXPECT_THAT(input, testing::Each(testing::Not(testing::IsNan())));
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, ColumnKindTest, testing::ValuesIn(KindCases()),
                         [](const auto& each) { return each.param.name; });

TEST(KindTableTest, EveryCaseOfAFeatureHasAKindOfItsOwn) {
  const auto& cases = *v1::Feature::descriptor()->FindOneofByName("kind");
  std::set<const ColumnKind*> kinds;
  for (int i = 0; i < cases.field_count(); ++i) {
    v1::Feature feature;
    v1::Feature::GetReflection()->MutableMessage(&feature, cases.field(i));
    kinds.insert(&KindOf(feature));
  }
  EXPECT_EQ(kinds.size(), cases.field_count());
}

TEST(KindTableTest, NumbersWithAStrayWordAreAnError) {
  EXPECT_THAT(
      OneColumn({"1", "2", "tbc", "4"}).Fit(2).status().message(),
      testing::HasSubstr(R"(row 4, column "x": "tbc" is not a number)"));
}

TEST(KindTableTest, AnArrayWithTooFewScalingsIsNotSound) {
  v1::Encoding encoding;
  EXPECT_FALSE(HasSoundColumns(encoding));
  v1::Vector& array = *encoding.add_features()->mutable_vector();
  array.add_shape(2);
  for (const bool sound : {false, true}) {
    array.add_mean(0);
    array.add_offset(0);
    array.add_scale(1);
    EXPECT_EQ(HasSoundColumns(encoding), sound);
  }
}

TEST(KindTableTest, AResultThatLacksAColumnIsRefused) {
  const v1::DataSpec spec;
  v1::FitTask task;
  task.add_features()->mutable_number();
  const DataConfig config = {spec, {InputConfig()}};
  v1::ScanResult result;
  EXPECT_TRUE(absl::IsInternal(TableFit(config, task).Merge(result)));
  result.add_sums();
  EXPECT_TRUE(absl::IsInternal(TableFit(config, task).Merge(result)));
}

TEST(TimeNamesTest, AVagueNameNeedsLargerNumbers) {
  EXPECT_EQ(LeastTimeForName("Year"), -INFINITY);
  EXPECT_EQ(LeastTimeForName("order_date"), 30'000);
  EXPECT_EQ(LeastTimeForName("time_left"), 19'000'101);
  EXPECT_EQ(LeastTimeForName("weekday"), std::nullopt);
  EXPECT_TRUE(NameSuggestsDates("Birthday"));
  EXPECT_FALSE(NameSuggestsDates("yearly_costs"));
}

}  // namespace
}  // namespace lockstep
