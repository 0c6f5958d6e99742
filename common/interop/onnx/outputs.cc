// What Predictor makes of a network's outputs, as ONNX operators.
#include <algorithm>

#include "common/data/features/encoding_columns.h"
#include "common/data/spec/data_spec.h"
#include "common/interop/onnx/parts.h"

namespace lockstep::client {

void AddOutputs(const Model& model, const OnnxValue& outputs,
                const std::string& name, OnnxGraph& graph) {
  const v1::Encoding& encoding = model.info.encoding();
  const int64_t targets = TargetCount(model.info.job().data());
  Shape row = targets == 1 ? Shape() : Shape{targets};
  if (!encoding.label().has_classes()) {
    std::vector<float> scales(targets);
    std::vector<float> offsets(targets);
    std::vector<double> origins(targets);
    for (int64_t i = 0; i < targets; ++i) {
      scales[i] = LabelAt(encoding, i).number().scale();
      offsets[i] = LabelAt(encoding, i).number().offset();
      origins[i] = LabelAt(encoding, i).number().origin();
    }
    OnnxValue y =
        graph.Op("Add", {graph.Op("Mul", {outputs, graph.Floats(scales)}),
                         graph.Floats(offsets)});
    const bool wide = std::ranges::count(origins, 0.0) < targets;
    if (wide) {
      y = graph.Op("Add",
                   {graph.Cast(y, OnnxGraph::kDouble), graph.Doubles(origins)});
    }
    graph.Output({name, wide ? OnnxGraph::kDouble : OnnxGraph::kFloat, row,
                  "in the label's units"},
                 graph.Reshape(y, row));
    return;
  }

  const std::vector<std::string> classes = Names(encoding.label().classes());
  OnnxValue logits;
  if (model.info.job().loss().has_cross_entropy()) {
    logits = graph.Slice(outputs, 1, 0, std::ssize(classes));
  } else {
    // The first class's logit is 0, and wins a tie.
    const OnnxValue positive = graph.Unsqueeze(graph.Reshape(outputs, row), -1);
    logits = graph.Op("Mul", {positive, graph.Floats({0.0F, 1.0F})});
  }
  const OnnxValue best = graph.Op(
      "ArgMax", {logits}, {{"axis", int64_t{-1}}, {"keepdims", int64_t{0}}});
  graph.Output({name, OnnxGraph::kString, row, "the likeliest class"},
               graph.Op("Gather", {graph.Strings(classes), best}));
  row.push_back(std::ssize(classes));
  graph.Output({"probabilities", OnnxGraph::kFloat, row,
                "of each of the metadata's classes"},
               graph.Op("Softmax", {logits}));
}

}  // namespace lockstep::client
