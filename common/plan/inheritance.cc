#include "common/plan/inheritance.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/job/job_rules.h"
#include "common/plan/growth.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep {
namespace {

template <typename Part>
bool Same(const v1::DataSpec& a, const v1::DataSpec& b, Part part) {
  return google::protobuf::util::MessageDifferencer::Equivalent(part(a),
                                                                part(b));
}

absl::Status CheckPreprocessing(const v1::DataSpec& asked,
                                const v1::DataSpec& had,
                                const v1::Encoding& encoding) {
  const auto differs = [](const auto& list, const auto& before) {
    return !list.empty() && !std::ranges::equal(list, before);
  };
  const std::vector<std::string> features = FeatureColumns(encoding);
  const std::pair<const char*, bool> conflicts[] = {
      {"features", differs(asked.features(), features) &&
                       differs(asked.features(), had.features())},
      {"ignore", std::ranges::find_first_of(asked.ignore(), features) !=
                     asked.ignore().end()},
      {"window", !Same(asked, had,
                       [](v1::DataSpec data) {
                         data.mutable_window()->clear_stride();
                         data.mutable_window()->set_horizon(
                             data.window().horizon());
                         return data.window();
                       })},
      {"text", !Same(asked, had,
                     [](v1::DataSpec data) {
                       // Its folder may have moved, or be gone.
                       data.mutable_text()->set_encoder(
                           ShortEncoderName(data.text().encoder()));
                       // These two say only which new words it takes in.
                       data.mutable_text()->clear_vocabulary();
                       data.mutable_text()->clear_min_rows();
                       return data.text();
                     })},
      {"label", (!had.has_window() &&
                 std::ranges::find_first_of(asked.label(), features) !=
                     asked.label().end()) ||
                    asked.label_size() != had.label_size()},
      {"weight",
       asked.has_weight() && std::ranges::count(features, asked.weight()) > 0},
      {"categorical", differs(asked.categorical(), had.categorical())},
      {"numeric", differs(asked.numeric(), had.numeric())},
      {"spreadsheet_dates",
       differs(asked.spreadsheet_dates(), had.spreadsheet_dates())},
      {"merge_spellings",
       asked.has_merge_spellings() &&
           asked.merge_spellings() !=
               (had.merge_spellings() && encoding.version() > 1)},
      {"time_zone", asked.has_time_zone() &&
                        std::ranges::any_of(encoding.features(),
                                            [&](const v1::Feature& feature) {
                                              const v1::Calendar& calendar =
                                                  feature.calendar();
                                              return feature.has_calendar() &&
                                                     asked.time_zone() !=
                                                         (calendar.has_zone()
                                                              ? calendar.zone()
                                                              : "UTC");
                                            })},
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

std::string ShapesText(const Network& network) {
  return absl::StrJoin(network.parameters(), " ",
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
  const Network& network = architecture.network;
  absl::StatusOr<std::vector<float>> weights = WeightsIn(tensors, network);
  if (!weights.ok()) {
    return BadInput(
        "init_from: %s; use the layers that it was made for, on rows of its "
        "shape (these have %s)",
        weights.status().message(), ShapeText(architecture.input));
  }
  for (const Safetensors::Tensor& tensor : tensors.tensors) {
    if (std::ranges::count(network.parameters(), tensor.name,
                           &Parameter::name) == 0) {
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
  const std::string wanted = ShapesText(architecture.network);
  if (const std::string saved = ShapesText(model.architecture.network);
      wanted != saved) {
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
