#include "common/data/features/row_layout.h"

#include <cmath>
#include <vector>

#include "common/data/columns/kind_table.h"
#include "common/data/features/network_ports.h"
#include "glog/logging.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::IsNan;

// A packed row is: two ids | a number, a category | two labels | three weights.
v1::Encoding BranchedEncoding() {
  v1::Encoding encoding;
  CHECK(google::protobuf::TextFormat::ParseFromString(R"(
      inputs { name: "tags" }
      inputs { name: "table" }
      features { column: "tags" ids { vocabulary { count: 2 } bag: 2 } }
      features { column: "size" input: 1 number {} }
      features { column: "shop" input: 1 categories { values: "north" } }
      label { column: "y" number {} }
      more_labels { output: 1 reconstructs: "table" shape: 3 }
      more_labels { output: 2 column: "z" number {} })",
                                                      &encoding));
  return encoding;
}

struct FilledExample {
  FilledExample(const RowLayout& layout, const float* row, bool packed)
      : features(packed ? layout.label() : layout.input_width()),
        labels(layout.example_labels()),
        weights(labels.size()) {
    layout.Fill(row,
                {.features = absl::MakeSpan(features),
                 .labels = absl::MakeSpan(labels),
                 .weights = absl::MakeSpan(weights),
                 .packed = packed},
                0);
  }

  std::vector<float> features;
  std::vector<float> labels;
  std::vector<float> weights;
};

TEST(RowLayoutTest, InputsLieSideBySide) {
  const v1::Encoding encoding = BranchedEncoding();
  const std::vector<NetworkInput> inputs = NetworkInputs(encoding);
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_THAT(inputs[0].shape, ElementsAre(1, 2));
  EXPECT_EQ(inputs[0].ids.vocabulary, 3);
  EXPECT_EQ(inputs[1].first, 2);
  EXPECT_THAT(inputs[1].shape, ElementsAre(3));
  EXPECT_THAT(InputShape(encoding), ElementsAre(5));
  EXPECT_THAT(LabelColumns(encoding), ElementsAre("y", "z"));
}

TEST(RowLayoutTest, AReconstructionIsUnpackedEvenIfTheFeaturesStayPacked) {
  const RowLayout layout(BranchedEncoding(), /*weight=*/true);
  const float row[] = {2, -1, 0.5, 1, 7, NAN, 10, 20, 30};
  ASSERT_EQ(layout.width(), std::ssize(row));
  for (const bool packed : {false, true}) {
    const FilledExample example(layout, row, packed);
    EXPECT_THAT(example.labels, ElementsAre(7, 0.5, 0, 1, IsNan()));
    EXPECT_THAT(example.weights, ElementsAre(10, 20, 20, 20, 30));
  }
}

TEST(RowLayoutTest, AnOutputLacksItsWholeHorizonIfItLacksOneStep) {
  v1::Encoding encoding;
  encoding.add_features()->mutable_number();
  encoding.mutable_label();
  encoding.add_more_labels()->set_output(1);
  encoding.mutable_window()->set_length(1);
  encoding.mutable_window()->set_horizon(2);
  const RowLayout layout(encoding, /*weight=*/false);
  const float rows[] = {9, NAN, NAN, 9, 1, 2, 9, 3, NAN};

  EXPECT_FALSE(layout.IsLabelled(rows));
  EXPECT_TRUE(layout.IsLabelled(rows + 6));
  const FilledExample example(layout, rows, /*packed=*/false);
  EXPECT_THAT(example.labels, ElementsAre(1, 3, IsNan(), IsNan()));
  EXPECT_THAT(example.weights, testing::Each(1));
}

TEST(RowLayoutTest, AnEncodingWhosePartsDisagreeIsNotSound) {
  const auto is_sound = [](void (*edit)(v1::Encoding&)) {
    v1::Encoding encoding = BranchedEncoding();
    edit(encoding);
    return HasSoundColumns(encoding) && HasSoundLabels(encoding);
  };
  using Encoding = v1::Encoding;
  EXPECT_TRUE(is_sound([](Encoding&) {}));
  for (void (*const edit)(Encoding&) : std::vector<void (*)(Encoding&)>{
           [](Encoding& e) { e.mutable_features(2)->set_input(2); },
           [](Encoding& e) { e.mutable_features(1)->set_input(0); },
           [](Encoding& e) { e.add_inputs(); },
           [](Encoding& e) {
             e.mutable_features(0)->mutable_ids()->set_values_of(5);
           },
           [](Encoding& e) { e.mutable_more_labels(0)->set_shape(0, 2); },
           [](Encoding& e) { e.mutable_more_labels(0)->set_reconstructs("x"); },
           [](Encoding& e) { e.mutable_more_labels(1)->set_output(3); },
           [](Encoding& e) { e.mutable_label()->add_shape(-1); }})
    EXPECT_FALSE(is_sound(edit));
}

}  // namespace
}  // namespace lockstep
