#include "common/interop/mlflow/signature.h"

#include <algorithm>
#include <cstdint>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "arrow/util/utf8.h"
#include "common/base/messages.h"
#include "common/data/columns/id_slots.h"
#include "common/data/columns/id_vocabulary.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/spec/texts.h"

namespace lockstep {
namespace {

// Whether the text is an int64 as a program would print it.
bool IsPlainInteger(std::string_view text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) && absl::StrCat(number) == text;
}

// Whether a CSV parser that guesses types would make another id of it.
bool ChangesAsNumber(std::string_view id) {
  double number = 0;
  return absl::SimpleAtod(id, &number) && !IsPlainInteger(id);
}

std::vector<MlflowInput> InputsOf(const v1::Encoding& encoding) {
  std::vector<MlflowInput> inputs;
  absl::flat_hash_map<std::string, size_t> places;
  for (const std::string& name : ValueColumns(encoding, {})) {
    if (places.emplace(name, inputs.size()).second) {
      inputs.push_back(
          {.name = name, .required = name.find('.', 1) == std::string::npos});
    }
  }
  for (const v1::TextEncoding* const text : TextsOf(encoding)) {
    if (text->tagged())
      inputs[places.at(text->columns(0))].cell = MlflowInput::kBag;
  }
  for (int index = 0; index < encoding.features_size(); ++index) {
    const v1::Feature& feature = encoding.features(index);
    MlflowInput& input = inputs[places.at(feature.column())];
    if (feature.has_vector()) {
      input.cell = MlflowInput::kArray;
    } else if (feature.has_image()) {
      input.cell = MlflowInput::kImage;
    } else if (feature.ids().bag() > 0) {
      input.cell = MlflowInput::kBag;
    } else if (feature.has_ids()) {
      const IdIndex ids(IdVocabulary(encoding, index).vocabulary());
      for (int64_t i = 1; i <= ids.size() && input.type != "string"; ++i) {
        if (ChangesAsNumber(ids.At(i))) input.type = "string";
      }
    }
  }
  return inputs;
}

// For a.b.c those are a and a.b, since a column's own name may have dots too.
std::vector<std::string> StructsOf(const std::vector<MlflowInput>& inputs) {
  absl::flat_hash_set<std::string> seen;
  for (const MlflowInput& input : inputs) seen.insert(input.name);
  std::vector<std::string> structs;
  for (const MlflowInput& input : inputs) {
    for (size_t dot = input.name.find('.', 1); dot != std::string::npos;
         dot = input.name.find('.', dot + 1)) {
      const std::string outer = input.name.substr(0, dot);
      if (seen.insert(outer).second) structs.push_back(outer);
    }
  }
  return structs;
}

// A model file spells its classes as text. MLflow's evaluation compares them
// with the labels, so whole numbers and booleans get their types back.
std::string ClassType(const std::vector<std::string>& classes) {
  const auto is_boolean = [](const std::string& name) {
    return name == "false" || name == "true";
  };
  if (std::ranges::all_of(classes, IsPlainInteger)) return "long";
  return std::ranges::all_of(classes, is_boolean) ? "boolean" : "string";
}

// The type of each column of text that PredictionColumns has, in its order.
std::vector<std::string> ClassTypes(const std::vector<ModelOutput>& outputs) {
  std::vector<std::string> types;
  const int64_t steps =
      std::ranges::max_element(outputs, {}, &ModelOutput::steps)->steps;
  for (int64_t step = 0; step < steps; ++step) {
    for (const ModelOutput& output : outputs) {
      if (step >= output.steps) continue;
      size_t columns = 0;
      if (output.form == ModelOutput::kClass ||
          output.form == ModelOutput::kMultiLabel)
        columns = output.target.labels.size();
      if (output.form == ModelOutput::kLikeliest && !output.HasArrays())
        columns = 1;
      types.insert(types.end(), columns, ClassType(output.Classes()));
    }
  }
  return types;
}

std::vector<MlflowOutput> OutputColumnsOf(
    const v1::ModelInfo& info, const PredictionColumnOptions& options) {
  const std::vector<std::string> class_types =
      ClassTypes(ModelOutputs(info.job(), info.encoding()));
  const PredictionColumns columns(info, options);
  std::vector<MlflowOutput> outputs;
  size_t next_class = 0;
  for (const AddedColumn& column : columns.empty()) {
    std::string type = "float";
    if (std::holds_alternative<std::vector<double>>(column.values))
      type = "double";
    if (std::holds_alternative<std::vector<int64_t>>(column.values))
      type = "long";
    const bool names =
        std::holds_alternative<AddedColumn::NameLists>(column.values);
    const bool spans =
        std::holds_alternative<AddedColumn::SpanLists>(column.values);
    if (names ||
        std::holds_alternative<std::vector<std::string>>(column.values))
      type = class_types.at(next_class++);
    if (spans) type = "span";
    outputs.push_back({column.name, type, column.width, names || spans});
  }
  return outputs;
}

absl::Status CheckIsUtf8(const std::string& column) {
  arrow::util::InitializeUTF8();
  if (arrow::util::ValidateUTF8(column)) return absl::OkStatus();
  return BadInput(
      "the name of the column %s is not UTF-8, which MLflow needs; rename it, "
      "and train again",
      Quoted(column));
}

}  // namespace

absl::StatusOr<MlflowSignature> MlflowSignatureOf(
    const v1::ModelInfo& info, const PredictionColumnOptions& options) {
  MlflowSignature signature;
  signature.inputs = InputsOf(info.encoding());
  signature.structs = StructsOf(signature.inputs);
  signature.outputs = OutputColumnsOf(
      info, {.name = options.name, .probabilities = options.probabilities});
  for (const MlflowInput& input : signature.inputs)
    ABSL_RETURN_IF_ERROR(CheckIsUtf8(input.name));

  ABSL_RETURN_IF_ERROR(
      CheckColumnOptions(info, {.probabilities = options.probabilities}))
          .SetPrepend()
      << "--";
  if (HasProbabilities(info))
    signature.params.push_back({"probabilities", options.probabilities});
  if (info.encoding().has_window()) signature.params.push_back({"forecast"});

  // A request can ask for the probabilities, so their names must be free too.
  absl::flat_hash_set<std::string> names;
  for (const MlflowOutput& output :
       OutputColumnsOf(info, {.name = options.name, .probabilities = true})) {
    ABSL_RETURN_IF_ERROR(CheckIsUtf8(output.name));
    if (!names.insert(output.name).second) {
      return BadInput(
          "--prediction-column: another new column is called %s; choose "
          "another name",
          Quoted(output.name));
    }
  }
  return signature;
}

}  // namespace lockstep
