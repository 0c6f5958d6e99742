#include "tests/model/single_layer.h"

#include <algorithm>
#include <utility>

#include "common/nn/replica.h"
#include "tests/new_replica.h"
#include "tests/small_jobs.h"

namespace lockstep {

absl::Status AddAlone(const std::string& yaml, LayerContext::Place place,
                      ModelGraph& model) {
  const v1::Layer spec = SmallJob({"model=[" + yaml + "]"}).model(0);
  LayerContext layer(spec, std::move(place), model);
  ABSL_ASSIGN_OR_RETURN(const Value y,
                        LayerKind::Add(spec, {model.input()}, layer));
  model.set_outputs({y});
  return model.graph().status();
}

ModelGraph Alone(const std::string& yaml, const Shape& input,
                 const std::string& name) {
  ModelGraph model(input);
  EXPECT_EQ(AddAlone(yaml, {name}, model), absl::OkStatus()) << yaml;
  return model;
}

std::vector<float> SingleLayerTest::Forward(const ModelGraph& model,
                                            const std::vector<float>& weights,
                                            const std::vector<float>& x,
                                            const uint64_t* key) {
  const auto replica =
      *NewReplica(device(), model, weights,
                  {{.losses = {Loss()}, .optimizer = Optimizer::Sgd(1)}});
  std::ranges::copy(x, replica->NextBatch().features.begin());
  if (key != nullptr) replica->NextBatch().row_keys[0] = *key;
  replica->Stage(1);
  key != nullptr ? replica->ForwardBackward({.batch_rows = 1})
                 : replica->Evaluate();
  const absl::Span<const float> y = replica->Finish().value().outputs;
  return {y.begin(), y.end()};
}

}  // namespace lockstep
