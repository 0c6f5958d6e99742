#include "common/predict/prediction_columns.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/job/job_rules.h"
#include "common/kernels/formulas/scalar.h"
#include "common/kernels/portable/softmax.h"

namespace lockstep {
namespace {

template <typename Cell>
std::vector<Cell>& CellsOf(AddedColumn& column) {
  return std::get<std::vector<Cell>>(column.values);
}

// Appends the probability that each of `count` logits stands for.
void AppendProbabilities(const OutputMeaning& meaning, const float* logits,
                         int64_t count, std::vector<float>& shares) {
  shares.resize(shares.size() + count);
  float* const added = &shares[shares.size() - count];
  if (meaning.loss == Loss::kBinaryCrossEntropy) {
    for (int64_t i = 0; i < count; ++i) added[i] = scalar::Sigmoid(logits[i]);
    return;
  }
  for (int64_t i = 0; i < count; i += meaning.classes)
    SoftmaxArgs{1, meaning.classes, logits + i, added + i}.Run(0);
}

// Appends to a column for each class of one choice, if there are such columns.
void AppendToClasses(const OutputMeaning& meaning, const float* logits,
                     absl::Span<AddedColumn> columns) {
  if (columns.empty()) return;
  std::vector<float> shares;
  if (meaning.loss == Loss::kBinaryCrossEntropy) {
    shares = {scalar::Sigmoid(-logits[0]), scalar::Sigmoid(logits[0])};
  } else {
    AppendProbabilities(meaning, logits, meaning.classes, shares);
  }
  for (size_t i = 0; i < shares.size(); ++i)
    CellsOf<float>(columns[i]).push_back(shares[i]);
}

// Appends the classes that are likelier than not, and any probabilities.
void AppendLabels(const v1::Categories& classes, const float* logits,
                  absl::Span<AddedColumn> columns) {
  auto& names = CellsOf<std::vector<std::string>>(columns[0]).emplace_back();
  for (int i = 0; i < classes.values_size(); ++i) {
    if (logits[i] > 0) names.push_back(classes.values(i));
    if (columns.size() > 1)
      CellsOf<float>(columns[i + 1]).push_back(scalar::Sigmoid(logits[i]));
  }
}

void AppendNumbers(const v1::Scaling& scaling, absl::Span<const float> values,
                   AddedColumn& column) {
  for (const float value : values) {
    const float number = value * scaling.scale() + scaling.offset();
    scaling.has_origin()
        ? CellsOf<double>(column).push_back(scaling.origin() + number)
        : CellsOf<float>(column).push_back(number);
  }
}

}  // namespace

bool HasProbabilities(const v1::ModelInfo& info) {
  return std::ranges::any_of(
      OutputsOf(info.job()),
      [](const JobOutput& output) { return IsClassifier(output.spec.loss()); });
}

absl::Status CheckColumnOptions(const v1::ModelInfo& info,
                                const PredictionColumnOptions& options) {
  if (options.probabilities && !HasProbabilities(info))
    return BadInput("probabilities: the model predicts a number, not classes");
  if (options.forecast && !info.encoding().has_window()) {
    return BadInput(
        "forecast: the model is not one of a time series; train it with "
        "data.window");
  }
  return absl::OkStatus();
}

PredictionColumns::PredictionColumns(const v1::ModelInfo& info,
                                     const PredictionColumnOptions& options)
    : of_layer_(options.layer_values > 0),
      outputs_(ModelOutputs(info.job(), info.encoding())) {
  if (of_layer_) {
    empty_.push_back({.name = options.name,
                      .width = static_cast<int>(options.layer_values)});
  }
  const int64_t steps =
      std::ranges::max_element(outputs_, {}, &ModelOutput::steps)->steps;
  for (int64_t step = 0; step < steps && !of_layer_; ++step) {
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      if (step < outputs_[i].steps &&
          !(options.forecast && outputs_[i].label().has_reconstructs()))
        AddStep(i, step, options);
    }
  }
  if (options.encoded) {
    empty_.push_back(
        {.name = "encoded",
         .width = static_cast<int>(ElementCount(InputShape(info.encoding()))),
         .fixed_size = true});
  }
}

void PredictionColumns::AddStep(int output, int64_t step,
                                const PredictionColumnOptions& options) {
  const ModelOutput& own = outputs_[output];
  const bool as_they_are = own.form == ModelOutput::kValues;
  if (as_they_are && step > 0) return;
  const int64_t per_step = as_they_are ? ElementCount(own.ValuesShape())
                                       : own.target.count / own.steps *
                                             own.meaning.values_per_label();
  // Labels that exclude each other make one prediction together.
  const bool together = own.form == ModelOutput::kLikeliest || as_they_are;
  int64_t first = step * per_step;
  for (const v1::Label* label : own.target.labels) {
    Part part = {.output = output,
                 .label = label,
                 .first = first,
                 .count = together ? per_step : ValueCountOf(*label),
                 .first_column = empty_.size()};
    std::string suffix = own.Suffix();
    if (!together && own.target.labels.size() > 1)
      absl::StrAppend(&suffix, "_", label->column());
    if (step > 0) absl::StrAppend(&suffix, "_plus_", step);
    AddColumns(part, suffix, options);
    part.columns = empty_.size() - part.first_column;
    parts_.push_back(part);
    if (together) return;
    first += part.count;
  }
}

void PredictionColumns::AddColumns(const Part& part, const std::string& suffix,
                                   const PredictionColumnOptions& options) {
  const ModelOutput& output = outputs_[part.output];
  const auto count = static_cast<int>(part.count);
  AddedColumn& prediction = empty_.emplace_back();
  prediction.name = options.name + suffix;
  switch (output.form) {
    case ModelOutput::kNumbers:
      if (part.label->number().has_origin())
        prediction.values = std::vector<double>();
      [[fallthrough]];
    case ModelOutput::kProbabilities:
      if (!part.label->shape().empty()) prediction.width = count;
      return;
    case ModelOutput::kValues:
      if (count > 1) prediction.width = count;
      return;
    case ModelOutput::kTags:
      prediction.values = AddedColumn::SpanLists();
      if (options.probabilities)
        empty_.push_back({"probability" + suffix, AddedColumn::SpanLists()});
      return;
    case ModelOutput::kMultiLabel:
      prediction.values = AddedColumn::NameLists();
      break;
    case ModelOutput::kClass:
      prediction.values = std::vector<std::string>();
      break;
    case ModelOutput::kLikeliest:
      prediction.values = std::vector<std::string>();
      if (output.HasArrays()) prediction.values = std::vector<int64_t>();
      if (count > output.meaning.classes)
        prediction.width = count / static_cast<int>(output.meaning.classes);
      break;
  }
  if (!options.probabilities) return;
  if (prediction.width > 0) {
    empty_.push_back({.name = "probability" + suffix, .width = count});
    return;
  }
  for (const std::string& name : output.Classes())
    empty_.push_back({absl::StrCat("probability", suffix, "_", name)});
}

void PredictionColumns::Append(const Scores& scores, int64_t rows,
                               absl::Span<AddedColumn> columns) const {
  if (of_layer_) {
    std::vector<float>& values = CellsOf<float>(columns[0]);
    values.insert(values.end(), scores.outputs.begin(), scores.outputs.end());
  }
  for (const Part& part : parts_) {
    const int64_t first = scores.places[part.output].first + part.first;
    for (int64_t row = 0; row < rows; ++row) {
      AppendRow(part, &scores.outputs[row * scores.width + first],
                columns.subspan(part.first_column, part.columns));
    }
  }
}

absl::Span<AddedColumn> PredictionColumns::OfTags(
    int output, absl::Span<AddedColumn> columns) const {
  const Part& part = *std::ranges::find(parts_, output, &Part::output);
  return columns.subspan(part.first_column, part.columns);
}

void PredictionColumns::AppendRow(const Part& part, const float* values,
                                  absl::Span<AddedColumn> columns) const {
  const ModelOutput& output = outputs_[part.output];
  const OutputMeaning& meaning = output.meaning;
  switch (output.form) {
    case ModelOutput::kNumbers:
      AppendNumbers(part.label->number(),
                    absl::MakeConstSpan(values, part.count), columns[0]);
      return;
    case ModelOutput::kValues:
      AppendNumbers({}, absl::MakeConstSpan(values, part.count), columns[0]);
      return;
    case ModelOutput::kProbabilities:
      AppendProbabilities(meaning, values, part.count,
                          CellsOf<float>(columns[0]));
      return;
    case ModelOutput::kTags:
      for (AddedColumn& column : columns)
        CellsOf<std::vector<TextSpan>>(column).emplace_back();
      return;
    case ModelOutput::kMultiLabel:
      AppendLabels(part.label->classes(), values, columns);
      return;
    case ModelOutput::kClass:
      CellsOf<std::string>(columns[0])
          .push_back(
              part.label->classes().values(meaning.PredictedClass(values)));
      break;
    case ModelOutput::kLikeliest:
      for (int64_t at = 0; at < part.count; at += meaning.classes) {
        const int64_t best = meaning.PredictedClass(values + at);
        std::holds_alternative<std::vector<int64_t>>(columns[0].values)
            ? CellsOf<int64_t>(columns[0]).push_back(best)
            : CellsOf<std::string>(columns[0])
                  .push_back(output.target.labels[best]->column());
      }
      break;
  }
  if (columns.back().width == 0) {
    AppendToClasses(meaning, values, columns.subspan(1));
  } else if (columns.size() > 1) {
    AppendProbabilities(meaning, values, part.count,
                        CellsOf<float>(columns[1]));
  }
}

}  // namespace lockstep
