// What PredictionColumns makes of a network's outputs, as ONNX operators.
#include <algorithm>

#include "common/data/features/encoding_columns.h"
#include "common/data/spec/texts.h"
#include "common/interop/onnx/parts.h"
#include "common/model/model_outputs.h"

namespace lockstep::client {
namespace {

// The shape of a row's labels. A lone array keeps its own, after any horizon's
// steps, and other labels are flat.
Shape LabelShape(const ModelOutput& output) {
  const int64_t count = output.target.count;
  if (output.target.labels.size() > 1 || !output.HasArrays())
    return count == 1 ? Shape() : Shape{count};
  Shape shape(output.label().shape().begin(), output.label().shape().end());
  if (output.steps > 1) shape.insert(shape.begin(), output.steps);
  return shape;
}

void AddNumberOutput(const ModelOutput& output, OnnxValue y,
                     const std::string& name, OnnxGraph& graph) {
  const Shape row = LabelShape(output);
  if (!HasColumn(output.label())) {
    graph.Output({name, OnnxGraph::kFloat, row,
                  output.label().has_absent() ? "how well the pair matches"
                                              : "the encoded input"},
                 graph.Reshape(y, row));
    return;
  }
  std::vector<float> scales;
  std::vector<float> offsets;
  std::vector<double> origins;
  for (int64_t step = 0; step < output.steps; ++step) {
    for (const v1::Label* label : output.target.labels) {
      const int64_t count = ValueCountOf(*label);
      scales.insert(scales.end(), count, label->number().scale());
      offsets.insert(offsets.end(), count, label->number().offset());
      origins.insert(origins.end(), count, label->number().origin());
    }
  }
  y = graph.Op("Add", {graph.Op("Mul", {y, graph.Floats(scales)}),
                       graph.Floats(offsets)});
  const bool wide = std::ranges::count(origins, 0.0) < output.target.count;
  if (wide) {
    y = graph.Op("Add",
                 {graph.Cast(y, OnnxGraph::kDouble), graph.Doubles(origins)});
  }
  graph.Output({name, wide ? OnnxGraph::kDouble : OnnxGraph::kFloat, row,
                "in the label's units"},
               graph.Reshape(y, row));
}

void AddProbabilityOutput(const ModelOutput& output, const OnnxValue& logits,
                          const std::string& name, OnnxGraph& graph) {
  const int64_t classes = output.meaning.classes;
  const OnnxValue shares =
      output.meaning.loss == Loss::kBinaryCrossEntropy
          ? graph.Op("Sigmoid", {logits})
          : graph.Op("Softmax",
                     {graph.Reshape(logits,
                                    {output.target.count / classes, classes})});
  const Shape row = LabelShape(output);
  graph.Output({name, OnnxGraph::kFloat, row, "the probability"},
               graph.Reshape(shares, row));
}

void AddClassOutputs(const ModelOutput& output, OnnxValue logits,
                     const std::string& name, OnnxGraph& graph) {
  const int64_t classes = output.meaning.classes;
  const bool likeliest = output.form == ModelOutput::kLikeliest;
  // The shape of a row's choices.
  Shape row = LabelShape(output);
  if (output.meaning.soft_labels) row.back() /= classes;
  if (likeliest && row.back() == 1) row.pop_back();
  Shape with_classes = row;
  with_classes.push_back(classes);
  if (likeliest) {
    logits = graph.Reshape(logits, with_classes);
  } else if (output.meaning.loss == Loss::kCrossEntropy) {
    logits = graph.Slice(logits, 1, 0, classes);
  } else {
    // The first class's logit is 0, and wins a tie.
    const OnnxValue positive = graph.Unsqueeze(graph.Reshape(logits, row), -1);
    logits = graph.Op("Mul", {positive, graph.Floats({0.0F, 1.0F})});
  }
  const OnnxValue best = graph.Op(
      "ArgMax", {logits}, {{"axis", int64_t{-1}}, {"keepdims", int64_t{0}}});
  if (output.HasArrays()) {
    graph.Output({name, OnnxGraph::kInt64, row, "the likeliest index"}, best);
  } else {
    graph.Output({name, OnnxGraph::kString, row, "the likeliest class"},
                 graph.Op("Gather", {graph.Strings(output.Classes()), best}));
  }
  graph.Output(
      {"probabilities" + output.Suffix(), OnnxGraph::kFloat, with_classes,
       "of each of the metadata's classes" + output.Suffix()},
      graph.Op("Softmax", {logits}));
}

void AddMultiLabelOutputs(const ModelOutput& output, const OnnxValue& logits,
                          const std::string& name, OnnxGraph& graph) {
  const Shape row = {output.target.count};
  const std::string classes = "the metadata's classes" + output.Suffix();
  graph.Output({name, OnnxGraph::kInt64, row, "1 or 0 for each of " + classes},
               graph.Cast(graph.Op("Greater", {logits, graph.Float(0)}),
                          OnnxGraph::kInt64));
  graph.Output({"probabilities" + output.Suffix(), OnnxGraph::kFloat, row,
                "of each of " + classes},
               graph.Op("Sigmoid", {logits}));
}

// The input with the ids of the text that the output tags.
OnnxGraph::Port TaggedIds(const ModelOutput& output,
                          const v1::Encoding& encoding,
                          const OnnxGraph& graph) {
  const std::vector<const v1::TextEncoding*> texts = TextsOf(encoding);
  const v1::TextEncoding& text = **std::ranges::find(
      texts, output.label().tags_of(), &v1::TextEncoding::input);
  const std::string name = TextPrefix(encoding, text) + "input_ids";
  // A column may have taken that name first.
  return *std::ranges::find_if(
      graph.inputs(), [&](const OnnxGraph::Port& port) {
        return port.name.starts_with(name) && port.type == OnnxGraph::kInt64 &&
               port.row == Shape{text.has_pretrained() ? OnnxGraph::kTokens
                                                       : text.length()};
      });
}

// They have as many steps as the caller gave `ids`.
void AddTagOutputs(const ModelOutput& output, const OnnxGraph::Port& ids,
                   OnnxValue logits, const std::string& name,
                   OnnxGraph& graph) {
  const Shape row = {ids.row[0], output.meaning.classes};
  logits = graph.Reshape(logits, {output.target.count, output.meaning.classes});
  logits = graph.Op("Slice", {logits, graph.Integers({0}),
                              graph.SizeOf(ids.name, 1), graph.Integers({1})});
  const OnnxValue best = graph.Op(
      "ArgMax", {logits}, {{"axis", int64_t{-1}}, {"keepdims", int64_t{0}}});
  graph.Output({name, OnnxGraph::kString, ids.row,
                "each token's tag; a word has that of its first"},
               graph.Op("Gather", {graph.Strings(output.Classes()), best}));
  graph.Output({"probabilities" + output.Suffix(), OnnxGraph::kFloat, row,
                "of each of the metadata's classes" + output.Suffix()},
               graph.Op("Softmax", {logits}));
}

}  // namespace

void AddOutputs(const Model& model, const std::vector<OnnxValue>& values,
                const std::string& name, OnnxGraph& graph) {
  const std::vector<ModelOutput> outputs =
      ModelOutputs(model.info.job(), model.info.encoding());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string own = name + outputs[i].Suffix();
    switch (outputs[i].form) {
      case ModelOutput::kNumbers:
        AddNumberOutput(outputs[i], values[i], own, graph);
        break;
      case ModelOutput::kValues:
        graph.Output({own, OnnxGraph::kFloat, outputs[i].ValuesShape(),
                      "the network's values"},
                     graph.Reshape(values[i], outputs[i].ValuesShape()));
        break;
      case ModelOutput::kProbabilities:
        AddProbabilityOutput(outputs[i], values[i], own, graph);
        break;
      case ModelOutput::kMultiLabel:
        AddMultiLabelOutputs(outputs[i], values[i], own, graph);
        break;
      case ModelOutput::kTags:
        AddTagOutputs(outputs[i],
                      TaggedIds(outputs[i], model.info.encoding(), graph),
                      values[i], own, graph);
        break;
      case ModelOutput::kClass:
      case ModelOutput::kLikeliest:
        AddClassOutputs(outputs[i], values[i], own, graph);
        break;
    }
  }
}

}  // namespace lockstep::client
