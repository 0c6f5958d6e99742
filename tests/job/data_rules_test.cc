#include "common/job/data_rules.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/yaml_mapper.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

constexpr char kBranchedJob[] = R"(name: branched
data:
  train: rows.csv
  inputs:
    table: {features: [size, shop]}
    user: {ids: user}
    friend: {ids: friend}
    review: {text: review}
model:
  - {name: u, input: user, embedding: {output_dim: 2}}
  - {name: f, input: friend, same_weights_as: u}
  - {input: review, embedding: {output_dim: 2}}
  - {name: r, global_max_pooling1d: {}}
  - {name: all, input: [table, u, f, r], concatenate: {}}
  - {name: price, dense: {units: 1}}
  - {name: sold, input: all, dense: {units: 1}}
outputs:
  - {input: price, label: price, loss: mse}
  - {input: sold, label: sold, loss: binary_cross_entropy}
)";

using Overrides = std::vector<std::string>;

// An error starts with its line, if it has one.
absl::StatusOr<v1::JobSpec> BranchedJob(const Overrides& overrides) {
  v1::JobSpec job;
  YamlMapper mapper;
  ABSL_RETURN_IF_ERROR(mapper.Load("job.yaml", kBranchedJob, job));
  for (const std::string& assignment : overrides)
    ABSL_RETURN_IF_ERROR(mapper.Set(assignment, job));
  const absl::Status checked = CheckJob(job);
  if (checked.ok()) return job;
  return absl::Status(checked.code(),
                      mapper.locations().Locate(checked.message()));
}

void ExpectRefusals(
    const std::vector<std::pair<Overrides, std::string>>& cases) {
  for (const auto& [overrides, message] : cases)
    EXPECT_THAT(BranchedJob(overrides), IsBadInput(message)) << overrides[0];
}

TEST(DataRulesTest, TheConfigHasEachInputAndOutput) {
  ASSERT_OK_AND_ASSIGN(const v1::JobSpec job,
                       BranchedJob({"outputs.1.weight=w"}));
  const DataConfig config = DataConfigOf(job);
  ASSERT_EQ(config.inputs.size(), 4);
  EXPECT_EQ(config.inputs[2].key, "data.inputs.friend");
  EXPECT_EQ(config.inputs[2].vocabulary_owner, 1);
  EXPECT_EQ(config.inputs[3].vocabulary_owner, 3);
  EXPECT_THAT(config.LabelColumns(), testing::ElementsAre("price", "sold"));
  EXPECT_THAT(WeightColumns(job), testing::ElementsAre("", "w"));
  EXPECT_TRUE(IsWeighted(job));

  EXPECT_FALSE(IsWeighted(*BranchedJob({})));
  const v1::JobSpec by_class =
      *BranchedJob({"outputs.1.class_weight=balanced"});
  EXPECT_TRUE(IsWeighted(by_class));
  EXPECT_THAT(WeightColumns(by_class), testing::IsEmpty());
}

TEST(DataRulesTest, AJobDescribesItsInputsAndOutputsInOneWay) {
  ExpectRefusals({
      {{"data.features=size"}, "data.features: cannot be used beside data.in"},
      {{"data.standardize=false"}, "data.standardize: cannot be used beside"},
      {{"data.ids=user"}, "data.ids: cannot be used beside data.inputs"},
      {{"data.label=y"}, "data.label: cannot be used beside `outputs`"},
      {{"loss=mse"}, "loss: cannot be used beside `outputs`"},
      {{"metrics=mae"}, "metrics: cannot be used beside `outputs`"},
      {{"data.classes=[a, b]"}, "data.classes: cannot be used beside"},
      {{"outputs.0.reconstructs=table"}, ":18: outputs[0]: give it either"},
      {{"outputs.0={input: price, loss: mse}"}, "outputs[0]: give it either"},
      {{"data.inputs.table={divide_by: 2}"}, "table: names no column"},
      {{"data.inputs.user.features=age"},
       "user.features: cannot be used with data.inputs.user.ids"},
  });
}

TEST(DataRulesTest, MistakesInAnInputNameItsLine) {
  ExpectRefusals({
      {{"outputs.0.label=size"},
       R"(:5: data.inputs.table.features: "size" is the label)"},
      {{"outputs.1.label=user"}, R"(:6: data.inputs.user.ids: "user" is the)"},
      {{"outputs.1.label=review"},
       R"(:8: data.inputs.review.text.columns: "review" is also under outputs[1].label)"},
      {{"data.inputs.table.categorical=sold"}, R"("sold" is the label)"},
      {{"data.ignore=shop"}, "is also under data.ignore"},
      {{"data.inputs.table={ids: shop}"}, "need an embedding"},
      {{"model.4.input=[table, u, f, r, user]"},
       "model[4]: all reads data.inputs.user.ids, but ids are no amounts"},
      {{"data.inputs.table={text: shop}"}, "table.text: words become ids"},
      {{"data.inputs.user.ids={columns: a, hash_buckets: 9, min_rows: 2}"},
       "user.ids.min_rows: is for a vocabulary"},
      {{"data.window.length=3"},
       ":8: data.inputs.review.text: cannot be used with data.window"},
      {{"data.inputs.review.text.encoder=a/b"},
       ":12: model[2]: data.inputs.review.text.encoder already gives"},
      {{"data.inputs.table={text: {columns: a, encoder: a/b}}",
        "data.inputs.review.text.encoder=a/c",
        "model.2={input: review, reshape: {target_shape: [1, 384]}}"},
       "review.text.encoder: differs from that of data.inputs.table"},
  });
}

TEST(DataRulesTest, InputsOfOneEmbeddingMustBeAlike) {
  ExpectRefusals({
      {{"data.inputs.friend={text: friend}"}, "both must be `text`"},
      {{"data.inputs.friend.ids=[a, b]"}, "friend.ids: has 2 columns"},
      {{"data.inputs.user.ids.hash_buckets=9"},
       ":7: data.inputs.friend.ids.hash_buckets: differs"},
  });
}

TEST(DataRulesTest, AnOutputsKeysMustFitItsLoss) {
  const std::string soft =
      "outputs.1.loss={binary_cross_entropy: {soft_labels: true}}";
  const auto copy = [](const std::string& input, const std::string& loss) {
    return "outputs.0={input: price, reconstructs: " + input +
           ", loss: " + loss + "}";
  };
  ExpectRefusals({
      {{"outputs.0.classes=[a, b]"}, "outputs[0].classes: the loss mse"},
      {{"outputs.0.positive_class=a"}, "outputs[0].positive_class: the loss"},
      {{"outputs.0.class_weight=balanced"}, "use outputs[0].weight"},
      {{soft, "outputs.1.class_weight=balanced"}, "has soft labels"},
      {{"outputs.1.standardize_label=true"}, "classes cannot be standardised"},
      {{"outputs.0.loss=poisson", "outputs.0.standardize_label=true"},
       "the labels of the loss poisson cannot"},
      {{"outputs.1.loss=cross_entropy", "outputs.1.label=[a, b]"},
       "soft_labels: true"},
      {{"outputs.1.weight=sold"}, R"(outputs[1].weight: "sold" is also the)"},
      {{copy("tabel", "mse")}, R"(did you mean "table"?)"},
      {{copy("user", "mse")}, R"(the input "user" holds ids)"},
      {{copy("review", "mse")}, R"(the input "review" holds ids)"},
      {{copy("table", "cross_entropy")}, "cannot give back"},
  });
}

}  // namespace
}  // namespace lockstep
