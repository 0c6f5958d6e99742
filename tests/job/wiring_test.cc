#include "common/job/wiring.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/job/job_rules.h"
#include "common/job/yaml_mapper.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kOneInput[] = "data: {train: rows.csv, label: y}\n";
constexpr char kThreeInputs[] =
    "data: {train: rows.csv, label: y, inputs: {a: {ids: p}, b: {ids: q}, c: "
    "{features: r}}}\n";

class WiringTest : public testing::Test {
 protected:
  // The model's first layer is on line 5.
  absl::Status Load(const std::string& model,
                    const std::string& data = kOneInput) {
    job_.Clear();
    mapper_ = {};
    absl::Status status = mapper_.Load(
        "job.yaml", absl::StrCat(data, "name: n\nloss: mse\nmodel:\n", model),
        job_);
    if (status.ok()) status = CheckJob(job_);
    return status.ok() ? status
                       : absl::InvalidArgumentError(
                             mapper_.locations().Locate(status.message()));
  }

  // Each layer as "name(inputs)", with the owner of its weights after a "=".
  std::vector<std::string> Layers() const {
    const Wiring wiring = Wiring::Of(job_).value();
    const auto name = [&](std::string* out, int place) {
      *out += wiring.layers[place].name;
    };
    std::vector<std::string> shown;
    for (int i = wiring.input_count; i < std::ssize(wiring.layers); ++i) {
      const WiredLayer& layer = wiring.layers[i];
      shown.push_back(absl::StrCat(
          layer.name, "(", absl::StrJoin(layer.inputs, " ", name), ")",
          layer.weights_of == i ? ""
                                : "=" + wiring.layers[layer.weights_of].name));
    }
    return shown;
  }

  v1::JobSpec job_;
  YamlMapper mapper_;
};

TEST_F(WiringTest, ALayerReadsTheOneBeforeUnlessItNamesOthers) {
  ASSERT_OK(Load(R"(- dense: {units: 1}
- {name: dense_1, relu: {}}
- dense: {units: 1}
- {input: [input, dense, dense_2], add: {}})"));
  EXPECT_THAT(Layers(),
              ElementsAre("dense(input)", "dense_1(dense)", "dense_2(dense_1)",
                          "add(input dense dense_2)"));
}

TEST_F(WiringTest, BlocksAreWrittenOut) {
  ASSERT_OK(Load(R"(- name: all
  repeat:
    times: 2
    layers:
      - {name: in, relu: {}}
      - residual: {dense: {units: 1}}
      - {input: [in, input], add: {}}
- {input: [all, residual, residual_1], add: {}})"));
  EXPECT_THAT(Layers(),
              ElementsAre("in_1(input)", "dense(in_1)", "residual(in_1 dense)",
                          "add(in_1 input)", "in_2(add)", "dense_1(in_2)",
                          "residual_1(in_2 dense_1)", "add_1(in_2 input)",
                          "add_2(add_1 residual residual_1)"));
}

TEST_F(WiringTest, ABlockSharesTheWeightsOfEachOfItsLayers) {
  ASSERT_OK(
      Load(R"(- {name: tower, repeat: {times: 2, layers: [dense: {units: 1}]}}
- {same_weights_as: tower}
- {same_weights_as: dense_2, dense: {units: 1}})"));
  EXPECT_THAT(
      Layers(),
      ElementsAre("dense(input)", "dense_1(dense)", "dense_2(dense_1)=dense",
                  "dense_3(dense_2)=dense_1", "dense_4(dense_3)=dense"));
}

TEST_F(WiringTest, ABlockThatIsUsedAgainReadsItsOwnInputAndKeepsItsNames) {
  ASSERT_OK(Load(R"(- {name: x, relu: {}}
- {name: y, input: input, tanh: {}}
- name: left
  input: x
  residual: [{name: h, dense: {units: 1}}, relu, {input: [h, relu, x], add: {}}]
- {name: right, input: y, same_weights_as: left}
- {input: [left, right, h], add: {}})"));
  EXPECT_THAT(Layers(),
              ElementsAre("x(input)", "y(input)", "h(x)", "relu(h)",
                          "add(h relu x)", "left(x add)", "h_1(y)=h",
                          "relu_1(h_1)=relu", "add_1(h_1 relu_1 y)=add",
                          "right(y add_1)=left", "add_2(left right h)"));
}

TEST_F(WiringTest, SoDoesACopyOfACopyAndOneInsideAnother) {
  ASSERT_OK(Load(R"(- name: one
  input: a
  residual: [{name: h, dense: {units: 1}}, {input: [a, h], add: {}}]
- {name: two, input: b, same_weights_as: one}
- {name: pair, input: c, repeat: {times: 1, layers: [same_weights_as: two]}}
- {input: one, same_weights_as: pair}
- {input: [two, pair, residual_1], add: {}})",
                 "data: {train: rows.csv, label: y, inputs: {a: {features: p}, "
                 "b: {features: q}, c: {features: r}}}\n"));
  EXPECT_THAT(
      Layers(),
      ElementsAre("h(a)", "add(a h)", "one(a add)", "h_1(b)=h",
                  "add_1(b h_1)=add", "two(b add_1)=one", "h_2(c)=h",
                  "add_2(c h_2)=add", "residual(c add_2)=one", "h_3(one)=h",
                  "add_3(one h_3)=add", "residual_1(one add_3)=one",
                  "add_4(two residual residual_1)"));
}

TEST_F(WiringTest, KeysInTheWrongPlaceAreNamed) {
  EXPECT_THAT(Load("- {frozen: true, dense: {units: 1}}"),
              IsBadInput(R"(but has "frozen", "dense"; only these go beside)"));
  EXPECT_THAT(Load("- concatenate: [a, b]"),
              IsBadInput("what a layer reads goes under `input`"));
  EXPECT_THAT(Load("- concat"), IsBadInput(R"(did you mean "concatenate"?)"));
  EXPECT_THAT(Load("- relu", "data: {inputs: {a: [p, q]}}\n"),
              IsBadInput("must be a map such as {features: ...}"));
  EXPECT_THAT(Load("- relu\noutputs: {price: {loss: mse}}"),
              IsBadInput("outputs is a list"));
}

TEST_F(WiringTest, ABlockPassesOnHowItIsTrained) {
  ASSERT_OK(Load(R"(- trainable: false
  learning_rate_factor: 0.5
  residual: [dense: {units: 1}, {trainable: true, learning_rate_factor: 0.5, dense: {units: 1}}])"));
  const Wiring wiring = *Wiring::Of(job_);
  EXPECT_FALSE(wiring.layers[1].trainable);
  EXPECT_TRUE(wiring.layers[2].trainable);
  EXPECT_EQ(wiring.layers[2].learning_rate_factor, 0.25);
}

TEST_F(WiringTest, InputsThatShareATableShareAVocabulary) {
  ASSERT_OK(Load(R"(- {name: p, input: a, embedding: {output_dim: 1}}
- {name: q, input: b, same_weights_as: p}
- {name: r, input: c, embedding: {input_dim: 7, output_dim: 1}}
- {input: [p, q, r], add: {}})",
                 kThreeInputs));
  const Wiring wiring = *Wiring::Of(job_);
  EXPECT_EQ(wiring.VocabularyOwner(1), 0);
  EXPECT_EQ(wiring.VocabularyOwner(2), 2);
  EXPECT_EQ(wiring.IdLimit(2), 7);
}

TEST_F(WiringTest, OverridesReachIntoBlocksAndInputs) {
  ASSERT_OK(Load(R"(- {name: p, input: a, embedding: {output_dim: 1}}
- {name: q, input: b, embedding: {output_dim: 1}}
- {input: [p, q, c], add: {}}
- residual: [dense: {units: 1}])",
                 kThreeInputs));
  ASSERT_OK(mapper_.Set("model.3.residual.0.dense.units=5", job_));
  ASSERT_OK(mapper_.Set("data.inputs.b.ids.min_rows=3", job_));
  ASSERT_OK(mapper_.Set("data.inputs.c={features: s}", job_));
  EXPECT_EQ(job_.model(3).residual().layers(0).dense().units(), 5);
  EXPECT_EQ(job_.data().inputs(1).ids().min_rows(), 3);
  EXPECT_EQ(job_.data().inputs(2).name(), "c");
  EXPECT_THAT(job_.data().inputs(2).features(), ElementsAre("s"));
}

TEST_F(WiringTest, EachMistakeComesWithItsLineAndTheNames) {
  EXPECT_THAT(
      Load("- {name: trunk, relu: {}}\n- {input: trunc, relu: {}}"),
      IsBadInput("job.yaml:6: model[1].input: no input or earlier layer "
                 "is named \"trunc\"; did you mean \"trunk\"?"));
  EXPECT_THAT(
      Load("- {name: a, input: c, relu: {}}\n- {name: b, relu: {}}\n- "
           "tanh\n- {name: c, relu: {}}"),
      IsBadInput("job.yaml:5: model[0].input: makes a cycle, in which a "
                 "needs c, which needs b, which needs a"));
  EXPECT_THAT(Load("- {name: a, input: a, relu: {}}"),
              IsBadInput("a cycle, in which a needs a"));
  EXPECT_THAT(Load("- {input: b, relu: {}}\n- {name: b, relu: {}}"),
              IsBadInput("a cycle, in which b needs b"));
  EXPECT_THAT(
      Load("- {input: b, relu: {}}\n- {name: b, input: input, relu: {}}"),
      IsBadInput("\"b\" comes later, at model[1]"));
  EXPECT_THAT(
      Load("- relu\n- {name: lost, tanh: {}}\n- {input: relu, relu: {}}"),
      IsBadInput("job.yaml:6: model[1]: nothing uses the layer \"lost\""));
  EXPECT_THAT(Load("- {name: a, relu: {}}\n- {name: a, relu: {}}"),
              IsBadInput("job.yaml:6: model[1].name: \"a\" is also the name of "
                         "model[0]"));
  EXPECT_THAT(Load("- relu", kThreeInputs), IsBadInput("say which this layer"));
  EXPECT_THAT(Load("- {input: c, relu: {}}", kThreeInputs),
              IsBadInput("job.yaml:1: data.inputs.b: no layer reads"));
  EXPECT_THAT(Load("- {name: a, relu: {}}\n- {same_weights_as: a, tanh: {}}"),
              IsBadInput("tanh is tanh, and a is relu"));
  EXPECT_THAT(
      Load("- {name: a, relu: {}}\n- {same_weights_as: a, trainable: no}"),
      IsBadInput("set trainable and learning_rate_factor there"));
  EXPECT_THAT(Load("- residual:\n  - relu\n  - dense: {unit: 1}"),
              IsBadInput("job.yaml:7: model[0].residual.layers[1].dense.unit"));
  EXPECT_THAT(Load("- {inputs: a, relu: {}}"),
              IsBadInput("did you mean \"input\""));
  EXPECT_THAT(Load("- dense: {units: 1, name: a}"),
              IsBadInput("model[0].dense.name: goes beside the layer's kind"));
  EXPECT_THAT(Load("- {name: a}"), IsBadInput("model[0]: is empty"));
}

TEST_F(WiringTest, AJobThatWouldGrowWithoutEndIsRefused) {
  EXPECT_THAT(Load("- repeat: {times: 1000, layers: [repeat: {times: 1000, "
                   "layers: [repeat: {times: 1000, layers: relu}]}]}"),
              IsBadInput("past the limit of 5,000 layers"));
  EXPECT_THAT(Load("- &self {residual: [*self]}").message(),
              HasSubstr("nested too deeply"));
}

}  // namespace
}  // namespace lockstep
