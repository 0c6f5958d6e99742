#include "common/plan/inheritance.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/encoding_columns.h"
#include "common/job/job_rules.h"
#include "common/model/architecture.h"
#include "common/plan/grown_weights.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep {
namespace {

template <typename Part>
bool SamePart(const v1::DataSpec& a, const v1::DataSpec& b, Part part) {
  return google::protobuf::util::MessageDifferencer::Equivalent(part(a),
                                                                part(b));
}

// The first key that some column's kind finds at odds with its encoding.
std::optional<std::string_view> ConflictingColumnKey(
    const v1::DataSpec& asked, const v1::Encoding& encoding) {
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (const auto key = column.kind.ConflictingKey(column, asked)) return key;
  }
  return std::nullopt;
}

// A job may leave out the keys that the model `had`, but may not contradict
// them.
absl::Status CheckPreprocessing(const v1::DataSpec& asked,
                                const v1::DataSpec& had,
                                const v1::Encoding& encoding) {
  const auto differs = [](const auto& list, const auto& before) {
    return !list.empty() && !std::ranges::equal(list, before);
  };
  const std::vector<std::string> features = FeatureColumns(encoding);
  const absl::flat_hash_set<std::string_view> feature_set(features.begin(),
                                                          features.end());
  const auto is_feature = [&](std::string_view name) {
    return feature_set.contains(name);
  };
  const auto column_key = ConflictingColumnKey(asked, encoding);
  const std::pair<std::string_view, bool> conflicts[] = {
      {"features", differs(asked.features(), features) &&
                       differs(asked.features(), had.features())},
      {"ignore", std::ranges::any_of(asked.ignore(), is_feature)},
      {"window", !SamePart(asked, had,
                           [](v1::DataSpec data) {
                             data.mutable_window()->clear_stride();
                             data.mutable_window()->set_horizon(
                                 data.window().horizon());
                             return data.window();
                           })},
      {"text", !SamePart(asked, had,
                         [](v1::DataSpec data) {
                           // Its folder may have moved, or be gone.
                           data.mutable_text()->set_encoder(
                               ShortEncoderName(data.text().encoder()));
                           // These two say only which new words it takes in.
                           data.mutable_text()->clear_vocabulary();
                           data.mutable_text()->clear_min_rows();
                           return data.text();
                         })},
      {"label",
       (!had.has_window() && std::ranges::any_of(asked.label(), is_feature)) ||
           asked.label_size() != had.label_size()},
      {"weight", asked.has_weight() && is_feature(asked.weight())},
      {"categorical", differs(asked.categorical(), had.categorical())},
      {"numeric", differs(asked.numeric(), had.numeric())},
      {"spreadsheet_dates",
       differs(asked.spreadsheet_dates(), had.spreadsheet_dates())},
      {"merge_spellings",
       asked.has_merge_spellings() &&
           asked.merge_spellings() !=
               (had.merge_spellings() && encoding.version() > 1)},
      {column_key.value_or(""), column_key.has_value()},
      {"classes",
       differs(asked.classes(), encoding.label().classes().values())},
      {"divide_by",
       asked.has_divide_by() && asked.divide_by() != had.divide_by()},
      {"standardize",
       asked.has_standardize() &&
           asked.standardize() != (had.standardize() && !had.has_divide_by())},
      {"standardize_label", asked.has_standardize_label() &&
                                asked.standardize_label() !=
                                    (encoding.label().number().scale() != 1)}};
  for (const auto& [key, conflict] : conflicts) {
    if (!conflict) continue;
    return BadInput(
        "data.%s: disagrees with the init_from model, whose preprocessing the "
        "run keeps; see that with `lockstep inspect`, and change or remove "
        "this key",
        key);
  }
  return absl::OkStatus();
}

std::string ShapesText(const ModelGraph& graph) {
  return absl::StrJoin(graph.parameters(), " ",
                       [](std::string* out, const Parameter& parameter) {
                         *out += ShapeText(parameter.shape);
                       });
}

}  // namespace

bool HoldsOnlyWeights(std::string_view file) {
  const absl::StatusOr<Safetensors> parsed = Safetensors::Parse(file);
  return parsed.ok() && !parsed->metadata.contains("model_checksum");
}

absl::StatusOr<std::vector<float>> FirstWeights(std::string_view file,
                                                const v1::JobSpec& job,
                                                const v1::Encoding& encoding) {
  if (!HoldsOnlyWeights(file)) {
    ABSL_ASSIGN_OR_RETURN(const Model model, DecodeModel(file));
    return GrownWeights(model, job, encoding);
  }
  ABSL_ASSIGN_OR_RETURN(const Safetensors tensors, Safetensors::Parse(file));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  const ModelGraph& graph = architecture.model;
  absl::StatusOr<std::vector<float>> weights = WeightsIn(tensors, graph);
  if (!weights.ok()) {
    return BadInput(
        "init_from: %s; use the layers that it was made for, on rows of its "
        "shape (these have %s)",
        weights.status().message(), ShapeText(graph.input().shape()));
  }
  for (const Safetensors::Tensor& tensor : tensors.tensors) {
    if (std::ranges::count(graph.parameters(), tensor.name, &Parameter::name) ==
        0) {
      return BadInput(
          "init_from: no layer has its tensor %s; use the layers that it was "
          "made for",
          Quoted(tensor.name));
    }
  }
  if (!std::ranges::all_of(*weights,
                           [](float weight) { return std::isfinite(weight); }))
    return BadInput("init_from: some of its weights are NaN or infinite");
  return weights;
}

absl::StatusOr<v1::Encoding> InheritedEncoding(const v1::JobSpec& job,
                                               const Model& model) {
  v1::Encoding encoding = model.info.encoding();
  if (IsClassifier(job) != encoding.label().has_classes()) {
    return BadInput("loss: the init_from model predicts %s; use its loss, %s",
                    IsClassifier(job) ? "a number" : "classes",
                    CaseName(model.info.job().loss()));
  }
  ABSL_RETURN_IF_ERROR(
      CheckPreprocessing(job.data(), model.info.job().data(), encoding));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  const std::string wanted = ShapesText(architecture.model);
  if (const std::string saved = ShapesText(model.graph); wanted != saved) {
    return BadInput(
        "model: its weights have the shapes %s, but those of the init_from "
        "model have %s; use the same layers",
        wanted, saved);
  }
  if (const int classes = encoding.label().classes().values_size();
      classes != 2 &&
      std::ranges::any_of(job.metrics(), &v1::Metric::has_auc)) {
    return BadInput(
        "metrics: auc needs 2 classes, but there are %d; use accuracy",
        classes);
  }
  encoding.mutable_label()->set_column(job.data().label(0));
  for (int i = 0; i < encoding.more_labels_size(); ++i)
    encoding.mutable_more_labels(i)->set_column(job.data().label(i + 1));
  for (v1::Feature& feature : *encoding.mutable_features())
    feature.clear_missing_rows();
  return encoding;
}

}  // namespace lockstep
