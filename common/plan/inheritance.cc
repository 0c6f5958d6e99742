#include "common/plan/inheritance.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/columns/scaling.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/network_ports.h"
#include "common/data/spec/image_options.h"
#include "common/data/spec/input_specs.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/label_lists.h"
#include "common/job/outputs.h"
#include "common/job/pretrained_layers.h"
#include "common/model/architecture.h"
#include "common/plan/grown_weights.h"
#include "common/plan/matched_tensors.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep {
namespace {

using Conflicts = std::initializer_list<std::pair<std::string, bool>>;

// Fails for the first key that is in conflict.
absl::Status RefuseConflicts(Conflicts conflicts) {
  for (const auto& [key, conflict] : conflicts) {
    if (!conflict) continue;
    return BadInput(
        "%s: disagrees with the init_from model, whose preprocessing the run "
        "keeps; see that with `lockstep inspect`, and change or remove this "
        "key",
        key);
  }
  return absl::OkStatus();
}

// Whether two messages differ once `settle` has taken out what does not count.
template <typename Part, typename Settle>
bool DifferIn(Part a, Part b, Settle settle) {
  settle(a);
  settle(b);
  return !google::protobuf::util::MessageDifferencer::Equivalent(a, b);
}

// A job may leave out the keys that the model had, but may not contradict them.
bool Contradicts(const auto& list, const auto& before) {
  return !list.empty() && !std::ranges::equal(list, before);
}

// The first key that some column's kind finds at odds with its encoding.
std::optional<std::string_view> ConflictingColumnKey(
    const v1::DataSpec& asked, const v1::Encoding& encoding) {
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (const auto key = column.kind.ConflictingKey(column, asked)) return key;
  }
  return std::nullopt;
}

// How it is augmented, and what becomes of a broken one, is up to each run.
bool IsOtherImage(const v1::InputSpec& asked, const v1::InputSpec& had,
                  const v1::Image& image) {
  const v1::ImageOptions& options = asked.image();
  const auto& size = options.size();
  return asked.has_image() != had.has_image() ||
         options.column() != had.image().column() ||
         (options.has_channels() && options.channels() != image.channels()) ||
         (!size.empty() &&
          (*size.begin() != image.height() || *size.rbegin() != image.width()));
}

// The default instance if that input is no image.
const v1::Image& ImageOfInput(const v1::Encoding& encoding, int input) {
  const auto found =
      std::ranges::find(encoding.features(), input, &v1::Feature::input);
  return found == encoding.features().end() ? v1::Image::default_instance()
                                            : found->image();
}

absl::Status CheckSameInput(const InputConfig& input, const v1::InputSpec& had,
                            const v1::Encoding& encoding) {
  const v1::InputSpec& asked = input.spec;
  const bool other_features =
      encoding.inputs().empty()
          ? Contradicts(asked.features(), FeatureColumns(encoding)) &&
                Contradicts(asked.features(), had.features())
          : NamedFeatures(asked) != NamedFeatures(had);
  const auto settle_text = [](v1::TextOptions& text) {
    // Its folder may have moved, or be gone.
    text.set_encoder(ShortModelName(text.encoder()));
    // These two say only which new words it takes in.
    text.clear_vocabulary();
    text.clear_min_rows();
  };
  const auto settle_ids = [](v1::IdOptions& ids) { ids.clear_min_rows(); };
  const std::string& key = input.key;
  return RefuseConflicts(
      {{key + ".features", other_features},
       {key + ".text", DifferIn(asked.text(), had.text(), settle_text)},
       {key + ".ids", DifferIn(asked.ids(), had.ids(), settle_ids)},
       {key + ".categorical",
        Contradicts(asked.categorical(), had.categorical())},
       {key + ".numeric", Contradicts(asked.numeric(), had.numeric())},
       {key + ".spreadsheet_dates",
        Contradicts(asked.spreadsheet_dates(), had.spreadsheet_dates())},
       {key + ".divide_by",
        asked.has_divide_by() && asked.divide_by() != had.divide_by()},
       {key + ".standardize",
        asked.has_standardize() &&
            asked.standardize() != AsksToStandardise(had)}});
}

absl::Status CheckSameInputs(const DataConfig& config,
                             const v1::JobSpec& earlier,
                             const v1::Encoding& encoding) {
  const v1::DataSpec& asked = config.spec;
  const v1::DataSpec& had = earlier.data();
  const std::vector<std::string> features = FeatureColumns(encoding);
  const absl::flat_hash_set<std::string_view> feature_set(features.begin(),
                                                          features.end());
  const auto is_feature = [&](std::string_view name) {
    return feature_set.contains(name);
  };
  const auto settle_window = [](v1::WindowOptions& window) {
    window.clear_stride();
    window.set_horizon(window.horizon());
  };
  const auto column_key = ConflictingColumnKey(asked, encoding);
  ABSL_RETURN_IF_ERROR(RefuseConflicts(
      {{"data.inputs",
        asked.inputs_size() != encoding.inputs_size() ||
            !std::ranges::equal(asked.inputs(), had.inputs(), {},
                                &v1::InputSpec::name, &v1::InputSpec::name)}}));
  const std::vector<InputConfig> before = DataConfigOf(earlier).inputs;
  for (size_t i = 0; i < before.size(); ++i) {
    const InputConfig& input = config.inputs[i];
    ABSL_RETURN_IF_ERROR(CheckSameInput(input, before[i].spec, encoding));
    ABSL_RETURN_IF_ERROR(RefuseConflicts(
        {{input.key + ".image", IsOtherImage(input.spec, before[i].spec,
                                             ImageOfInput(encoding, i))}}));
    if (input.vocabulary_owner == before[i].vocabulary_owner) continue;
    return BadInput(
        "%s: does not share its embedding with the inputs that it does in the "
        "init_from model; use the same layers",
        input.key);
  }
  for (const OutputConfig& output : config.outputs) {
    ABSL_RETURN_IF_ERROR(RefuseConflicts(
        {{output.label_key,
          !had.has_window() && std::ranges::any_of(output.labels, is_feature)},
         {output.weight_key,
          had.inputs().empty() && is_feature(output.weight)}}));
  }
  return RefuseConflicts(
      {{"data.ignore", std::ranges::any_of(asked.ignore(), is_feature)},
       {"data.window", DifferIn(asked.window(), had.window(), settle_window)},
       {"data.merge_spellings",
        asked.has_merge_spellings() &&
            asked.merge_spellings() !=
                (had.merge_spellings() && encoding.version() > 1)},
       {absl::StrCat("data.", column_key.value_or("")),
        column_key.has_value()}});
}

// `loss` is the one that the model had for this output.
absl::Status CheckSameOutput(const JobOutput& output, const Target& target,
                             const v1::Loss& loss) {
  const v1::Output& asked = output.spec;
  const v1::Label& label = *target.labels[0];
  if (HasClassLabels(asked.loss()) != label.has_classes() ||
      LacksLabel(asked) != label.has_absent()) {
    return BadInput("%s: the init_from model predicts %s; use its loss, %s",
                    output.Key("loss"),
                    label.has_classes()  ? "classes"
                    : label.has_absent() ? "without a label"
                                         : "a number",
                    CaseName(loss));
  }
  if (HasClassIndices(asked.loss()) != label.has_class_count()) {
    return BadInput(
        "%s: the init_from model was trained %s class_indices; do the same",
        output.Key("loss"), label.has_class_count() ? "with" : "without");
  }
  const v1::Label::Range range = LabelRangeOf(asked.loss());
  const bool scaled =
      label.has_reconstructs()
          ? range != v1::Label::RANGE_ANY && range != label.range()
          : std::ranges::any_of(target.labels, [](const v1::Label* each) {
              return !IsIdentity(each->number());
            });
  if (NeedsRawLabels(asked.loss()) && scaled) {
    return BadInput(
        "%s: needs labels that are not scaled, but the init_from model scales "
        "them; use its loss, %s",
        output.Key("loss"), CaseName(loss));
  }
  if (const int classes = label.classes().values_size();
      label.has_classes() && !label.multiple() && classes != 2 &&
      std::ranges::any_of(asked.metrics(), &v1::Metric::has_auc)) {
    return BadInput("%s: auc needs 2 classes, but there are %d; use accuracy",
                    output.Key("metrics"), classes);
  }
  return RefuseConflicts(
      {{output.Key(asked.has_reconstructs() ? "reconstructs" : "label"),
        asked.reconstructs() != label.reconstructs() ||
            std::max(asked.label_size(), 1) != std::ssize(target.labels)},
       {output.Key("classes"),
        Contradicts(asked.classes(), label.classes().values())},
       {output.Key("standardize_label"),
        asked.has_standardize_label() &&
            asked.standardize_label() != (label.number().scale() != 1)}});
}

absl::Status CheckSameLists(const JobOutput& output, const LabelLists& asked,
                            const LabelLists& had) {
  if (asked.multiple == had.multiple && asked.tags_of == had.tags_of)
    return absl::OkStatus();
  return BadInput(
      "%s: the init_from model predicts %s; use its loss, its last layers and "
      "any label_separator",
      output.Key("loss"),
      had.multiple     ? "several labels for a row"
      : had.has_tags() ? "a tag for each word"
                       : "one class for a row");
}

// Outputs and labels are paired by their places, so that they can be renamed.
// One that only moved would get the scaling and the weights of another.
absl::Status CheckSameOrder(const std::vector<JobOutput>& outputs,
                            const std::vector<JobOutput>& had) {
  const auto names_of = [](const std::vector<JobOutput>& all, bool labels) {
    std::vector<std::string> names;
    for (const JobOutput& output : all) {
      const auto& own = output.spec.label();
      if (labels) names.insert(names.end(), own.begin(), own.end());
      if (!labels) names.push_back(output.spec.name());
    }
    return names;
  };
  for (const bool labels : {false, true}) {
    const std::vector<std::string> now = names_of(outputs, labels);
    const std::vector<std::string> before = names_of(had, labels);
    const std::set<std::string> known(before.begin(), before.end());
    for (size_t i = 0; i < std::min(now.size(), before.size()); ++i) {
      if (now[i] == before[i] || !known.contains(now[i])) continue;
      return BadInput(
          "%s: the init_from model has %s at another place; list them in its "
          "order: %s",
          outputs[0].listed_at < 0 ? "data.label" : "outputs", Quoted(now[i]),
          QuotedList(before));
    }
  }
  return absl::OkStatus();
}

// Gives the model's labels the columns and the losses that the job has.
absl::Status InheritLabels(const v1::JobSpec& job, const v1::JobSpec& earlier,
                           v1::Encoding& encoding) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  const std::vector<JobOutput> had = OutputsOf(earlier);
  const std::vector<Target> targets = TargetsOf(encoding);
  if (outputs.size() != targets.size() || had.size() != targets.size()) {
    return BadInput(
        "outputs: the job has %d, but the init_from model has %d; give it the "
        "same ones",
        outputs.size(), targets.size());
  }
  ABSL_RETURN_IF_ERROR(CheckSameOrder(outputs, had));
  const std::vector<v1::Label*> labels = MutableLabelsOf(encoding);
  const std::vector<LabelLists> lists = LabelListsOf(job);
  auto next = labels.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const v1::Output& spec = outputs[i].spec;
    ABSL_RETURN_IF_ERROR(
        CheckSameOutput(outputs[i], targets[i], had[i].spec.loss()));
    ABSL_RETURN_IF_ERROR(
        CheckSameLists(outputs[i], lists[i], LabelLists::Of(**next)));
    for (int j = 0; j < std::ssize(targets[i].labels); ++j) {
      v1::Label& label = **next++;
      if (HasLabel(spec)) label.set_column(spec.label(j));
      if (spec.has_label_separator())
        label.set_separator(spec.label_separator());
      label.clear_class_weights();
      SetLabelRange(spec.loss(), label);
    }
  }
  return absl::OkStatus();
}

// The model's encoding describes its pretrained layers, and the job's names
// would be ignored.
absl::Status CheckSamePretrained(const v1::JobSpec& job,
                                 const v1::JobSpec& earlier) {
  ABSL_ASSIGN_OR_RETURN(const Wiring now, Wiring::Of(job));
  ABSL_ASSIGN_OR_RETURN(const Wiring before, Wiring::Of(earlier));
  const auto model_of = [](const Wiring& wiring, int input) {
    const auto layers = PretrainedReading(wiring, input);
    if (layers.empty()) return std::pair<std::string, std::string>();
    const v1::Pretrained& options = layers[0]->spec->pretrained();
    return std::pair(ShortModelName(options.model()), options.revision());
  };
  for (int i = 0; i < now.input_count; ++i) {
    if (model_of(now, i) == model_of(before, i)) continue;
    const auto readers = PretrainedReading(now, i);
    return BadInput(
        "%s: disagrees with the init_from model about the pretrained model or "
        "its revision; use the same layers, which `lockstep inspect` shows",
        readers.empty() ? "model" : readers[0]->key + ".pretrained");
  }
  return absl::OkStatus();
}

// The other layers start as they would without the file.
absl::StatusOr<FloatPages> WithPretrainedWeights(const SharedBytes& file,
                                                 const Safetensors& tensors,
                                                 const ModelGraph& graph,
                                                 uint64_t seed,
                                                 Releaser release) {
  FloatPages weights(graph.weight_count());
  for (const Parameter& parameter : graph.parameters()) {
    const absl::Span<float> own =
        weights.span().subspan(parameter.offset, ElementCount(parameter.shape));
    const Safetensors::Tensor* const tensor = tensors.Find(parameter.name);
    if (tensor && tensor->bytes.size() == BytesOf(own).size()) {
      MoveFloats(JoinedFloats(file, {tensor->bytes}).span(), own.data(),
                 release);
    } else if (parameter.layer_kind != "pretrained" ||
               parameter.HasName("pooler/kernel") ||
               parameter.HasName("pooler/bias")) {
      Initialize(parameter, InitialDraws(parameter, seed), own);
    } else {
      return BadInput("the file of the pretrained layers lacks %s of %s",
                      parameter.name, ShapeText(parameter.shape));
    }
  }
  return weights;
}

}  // namespace

bool HoldsOnlyWeights(std::string_view file) {
  const absl::StatusOr<Safetensors> parsed = Safetensors::Parse(file);
  return parsed.ok() && !parsed->metadata.contains("model_checksum");
}

absl::StatusOr<FloatPages> FirstWeights(const SharedBytes& file,
                                        const v1::JobSpec& job,
                                        const v1::Encoding& encoding,
                                        Releaser release) {
  if (!HoldsOnlyWeights(ViewOf(file))) {
    ABSL_ASSIGN_OR_RETURN(const Model model, DecodeModel(file));
    return GrownWeights(model, job, encoding, release);
  }
  ABSL_ASSIGN_OR_RETURN(const Safetensors tensors,
                        Safetensors::Parse(ViewOf(file)));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  const ModelGraph& graph = architecture.model;
  if (!job.has_init_from())
    return WithPretrainedWeights(file, tensors, graph, job.seed(), release);
  const auto parts = WeightsIn(tensors, graph);
  if (!parts.ok()) {
    return BadInput(
        "init_from: %s; use the layers that it was made for, on rows of its "
        "shape (these have %s)",
        parts.status().message(), ShapeText(graph.input().shape()));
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
  FloatPages weights(graph.weight_count());
  for (size_t i = 0; i < parts->size(); ++i) {
    MoveFloats(JoinedFloats(file, {(*parts)[i]}).span(),
               weights.data() + graph.parameters()[i].offset, release);
  }
  if (!AllFinite(weights.span()))
    return BadInput("init_from: some of its weights are NaN or infinite");
  return weights;
}

absl::StatusOr<v1::Encoding> InheritedEncoding(const v1::JobSpec& job,
                                               const Model& model) {
  v1::Encoding encoding = model.info.encoding();
  ABSL_RETURN_IF_ERROR(InheritLabels(job, model.info.job(), encoding));
  ABSL_RETURN_IF_ERROR(
      CheckSameInputs(DataConfigOf(job), model.info.job(), encoding));
  ABSL_RETURN_IF_ERROR(CheckSamePretrained(job, model.info.job()));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  ABSL_RETURN_IF_ERROR(MatchedTensors(model, job, architecture.model).status());
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  for (v1::Feature& feature : *encoding.mutable_features()) {
    feature.clear_missing_rows();
    if (feature.has_image()) {
      SetTrainingOptions(inputs.at(feature.input()).image(),
                         *feature.mutable_image());
    }
  }
  return encoding;
}

}  // namespace lockstep
