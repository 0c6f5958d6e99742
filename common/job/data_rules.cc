#include "common/job/data_rules.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/spec/input_specs.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/label_key_rules.h"
#include "common/job/outputs.h"
#include "common/job/pretrained_layers.h"
#include "common/job/retrieval_rules.h"
#include "common/job/sequence_rules.h"

namespace lockstep {
namespace {

using GivenKeys = std::initializer_list<std::pair<std::string_view, bool>>;

// The first of the keys that is given, or nothing.
std::string_view FirstGiven(GivenKeys keys) {
  const auto* const found =
      std::ranges::find_if(keys, [](const auto& key) { return key.second; });
  return found == keys.end() ? "" : found->first;
}

// `Keys` is a DataSpec or an InputSpec.
template <typename Keys>
std::string_view FirstKeyBesideIds(const Keys& keys) {
  return FirstGiven({{"features", !keys.features().empty()},
                     {"categorical", !keys.categorical().empty()},
                     {"numeric", !keys.numeric().empty()},
                     {"spreadsheet_dates", !keys.spreadsheet_dates().empty()},
                     {"shape", !keys.shape().empty()},
                     {"divide_by", keys.has_divide_by()},
                     {"standardize", keys.has_standardize()},
                     {"text", keys.has_text()}});
}

template <typename Keys>
std::string_view FirstKeyBesideImage(const Keys& keys) {
  return keys.has_ids() ? "ids" : FirstKeyBesideIds(keys);
}

absl::Status CheckInputForm(const v1::DataSpec& data) {
  if (const std::string_view key =
          data.has_image() ? "image" : FirstKeyBesideImage(data);
      !data.inputs().empty() && !key.empty()) {
    return BadInput(
        "data.%s: cannot be used beside data.inputs; move it under the input "
        "that it is for",
        key);
  }
  int place = 0;
  for (const v1::InputSpec& input : InputsOf(data)) {
    const std::string key = InputKey(data, place++);
    if (const std::string_view other = FirstKeyBesideIds(input);
        input.has_ids() && !other.empty()) {
      return BadInput(
          "%s.%s: cannot be used with %s.ids, as an input of ids has nothing "
          "else; remove it, or make it another input under data.inputs",
          key, other, key);
    }
    if (const std::string_view other = FirstKeyBesideImage(input);
        input.has_image() && !other.empty()) {
      return BadInput(
          "%s.%s: cannot be used with %s.image, as an input with an image has "
          "nothing else; remove it, or make it another input under data.inputs",
          key, other, key);
    }
    if (!data.inputs().empty() && !input.has_ids() && !input.has_text() &&
        !input.has_image() && NamedFeatures(input).empty()) {
      return BadInput(
          "%s: names no column; give it features, text, ids or image", key);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOutputForm(const v1::JobSpec& job) {
  const v1::DataSpec& data = job.data();
  if (job.outputs().empty()) {
    const std::string_view key =
        FirstGiven({{"data.label", data.label().empty() &&
                                       !LacksLabel(OutputsOf(job)[0].spec)},
                    {"loss", !job.has_loss()}});
    return key.empty() ? absl::OkStatus()
                       : BadInput("%s: is missing; give it a value", key);
  }
  if (const std::string_view key =
          FirstGiven({{"data.label", !data.label().empty()},
                      {"loss", job.has_loss()},
                      {"metrics", !job.metrics().empty()},
                      {"data.classes", !data.classes().empty()},
                      {"data.positive_class", data.has_positive_class()},
                      {"data.label_separator", data.has_label_separator()},
                      {"data.standardize_label", data.has_standardize_label()},
                      {"data.class_weight", !data.class_weight().empty()}});
      !key.empty()) {
    return BadInput(
        "%s: cannot be used beside `outputs`; move it to the output that it is "
        "for",
        key);
  }
  for (int i = 0; i < job.outputs_size(); ++i) {
    if (job.outputs(i).label().empty() == job.outputs(i).has_reconstructs() ||
        LacksLabel(OutputsOf(job)[i].spec))
      continue;
    return BadInput(
        "outputs[%d]: give it either `label`, with the column to predict, or "
        "`reconstructs`, with the name of an input",
        i);
  }
  return absl::OkStatus();
}

absl::Status CheckListedKinds(const InputConfig& input) {
  std::map<std::string_view, std::string_view> kinds;
  for (const auto& [key, list] :
       {std::pair{"categorical", &input.spec.categorical()},
        {"numeric", &input.spec.numeric()},
        {"spreadsheet_dates", &input.spec.spreadsheet_dates()}}) {
    for (const std::string& column : *list) {
      const std::string_view first = kinds.emplace(column, key).first->second;
      if (first == key) continue;
      return BadInput("%s.%s: %s is also under %s.%s; keep one", input.key, key,
                      Quoted(column), input.key, first);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInputColumns(const DataConfig& config,
                               const InputConfig& input) {
  const v1::DataSpec& data = config.spec;
  const std::set<std::string_view> ignored(data.ignore().begin(),
                                           data.ignore().end());
  const std::vector<std::string> all_labels = config.LabelColumns();
  const std::set<std::string_view> labels(all_labels.begin(), all_labels.end());
  std::vector lists = {std::pair{"features", &input.spec.features()},
                       std::pair{"ids", &input.spec.ids().columns()}};
  // Only under data.inputs is a column read because it is listed under a kind.
  if (!data.inputs().empty()) {
    lists.insert(lists.end(),
                 {{"categorical", &input.spec.categorical()},
                  {"numeric", &input.spec.numeric()},
                  {"spreadsheet_dates", &input.spec.spreadsheet_dates()}});
  }
  for (const auto& [key, list] : lists) {
    std::set<std::string_view> seen;
    for (const std::string& column : *list) {
      if (labels.contains(column) && !data.has_window()) {
        return BadInput(
            "%s.%s: %s is the label; remove it from this list (an autoencoder "
            "has `reconstructs` under `outputs`)",
            input.key, key, Quoted(column));
      }
      if (ignored.contains(column)) {
        return BadInput("%s.%s: %s is also under data.ignore; keep one",
                        input.key, key, Quoted(column));
      }
      if (!seen.insert(column).second) {
        return BadInput("%s.%s: %s is listed twice", input.key, key,
                        Quoted(column));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckIdKeys(const InputConfig& input) {
  if (!input.spec.has_ids()) return absl::OkStatus();
  const v1::IdOptions& ids = input.spec.ids();
  if (ids.has_hash_buckets() && ids.has_min_rows()) {
    return BadInput(
        "%s.ids.min_rows: is for a vocabulary, and hash_buckets takes the "
        "place of one; keep one of the two keys",
        input.key);
  }
  if (ids.has_separator() && ids.separator().empty()) {
    return BadInput(
        R"(%s.ids.separator: is empty; give one such as "|", or remove this key)",
        input.key);
  }
  return absl::OkStatus();
}

absl::Status CheckImageKeys(const DataConfig& config,
                            const InputConfig& input) {
  if (!input.spec.has_image()) return absl::OkStatus();
  const v1::ImageOptions& image = input.spec.image();
  if (image.channels() == 2) {
    return BadInput("%s.image.channels: must be 1 for grey, or 3 for colour",
                    input.key);
  }
  if (config.spec.has_window()) {
    return BadInput("%s.image: cannot be used with data.window; keep one",
                    input.key);
  }
  const auto& ignored = config.spec.ignore();
  const int64_t uses =
      std::ranges::count(NamedColumns(config), image.column()) +
      std::ranges::count(ignored, image.column());
  if (uses ==
      std::ranges::count_if(config.inputs, [&](const InputConfig& each) {
        return each.spec.has_image() &&
               each.spec.image().column() == image.column();
      }))
    return absl::OkStatus();
  return BadInput(
      "%s.image.column: the job also names %s under another key, but a column "
      "of images has no other use; keep one, or copy the column",
      input.key, Quoted(image.column()));
}

// Any other layer would take the numbers of the table's rows for amounts.
absl::Status CheckOnlyEmbeddingsRead(const Wiring& wiring, int input) {
  const WiredLayer& ids = wiring.layers[input];
  for (const WiredLayer& layer : wiring.layers) {
    if (std::ranges::count(layer.inputs, input) == 0 ||
        layer.spec->has_embedding())
      continue;
    return BadInput(
        "%s: %s reads %s.ids, but ids are no amounts, and need an embedding; "
        "put embedding: {output_dim: 16} between them, or list the columns "
        "under %s.categorical",
        layer.key, layer.name, ids.key, ids.key);
  }
  return absl::OkStatus();
}

// Two inputs of one embedding table must mean the same by each of its rows.
absl::Status CheckSharedTable(const InputConfig& input,
                              const InputConfig& owner) {
  const v1::InputSpec& a = input.spec;
  const v1::InputSpec& b = owner.spec;
  if (a.has_text() != b.has_text() || a.has_ids() != b.has_ids()) {
    return BadInput(
        "%s: goes into the same embedding as %s, so both must be `text`, both "
        "`ids` or both numbers; give each an embedding of its own",
        input.key, owner.key);
  }
  if (a.ids().columns_size() != b.ids().columns_size()) {
    return BadInput(
        "%s.ids: has %s, but %s.ids goes into the same embedding and has %d; "
        "each column shares its ids with the one at its place, so give both "
        "as many",
        input.key, Counted(a.ids().columns_size(), "column"), owner.key,
        b.ids().columns_size());
  }
  const std::string_view key = FirstGiven(
      {{"text.vocabulary", a.text().vocabulary() != b.text().vocabulary()},
       {"text.min_rows", a.text().min_rows() != b.text().min_rows()},
       {"ids.min_rows", a.ids().min_rows() != b.ids().min_rows()},
       {"ids.hash_buckets", a.ids().hash_buckets() != b.ids().hash_buckets()}});
  if (key.empty()) return absl::OkStatus();
  return BadInput(
      "%s.%s: differs from that of %s, but the two go into the same embedding "
      "and so have one vocabulary; make them alike",
      input.key, key, owner.key);
}

absl::Status CheckInputs(const DataConfig& config, const Wiring& wiring) {
  for (int i = 0; i < std::ssize(config.inputs); ++i) {
    const InputConfig& input = config.inputs[i];
    if (input.spec.has_divide_by() && input.spec.has_standardize() &&
        input.spec.standardize()) {
      return BadInput(
          "%s.standardize: cannot be true with %s.divide_by; keep one",
          input.key, input.key);
    }
    ABSL_RETURN_IF_ERROR(CheckListedKinds(input));
    ABSL_RETURN_IF_ERROR(CheckInputColumns(config, input));
    ABSL_RETURN_IF_ERROR(CheckIdKeys(input));
    ABSL_RETURN_IF_ERROR(CheckImageKeys(config, input));
    if (input.spec.has_ids())
      ABSL_RETURN_IF_ERROR(CheckOnlyEmbeddingsRead(wiring, i));
    ABSL_RETURN_IF_ERROR(
        CheckSharedTable(input, config.inputs[input.vocabulary_owner]));
  }
  return absl::OkStatus();
}

absl::Status CheckPaths(const v1::DataSpec& data) {
  for (const auto& [key, paths] : AllDataPaths(data)) {
    for (const std::string& path : paths) {
      if (const absl::Status known = CheckLocation(path); !known.ok())
        return BadInput("%s: %s", key, known.message());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLabelsFrom(const DataConfig& config) {
  const v1::DataSpec& data = config.spec;
  if (!data.has_labels_from()) return absl::OkStatus();
  const v1::LabelsFrom& labels = data.labels_from();
  const std::vector<std::string> columns = config.LabelColumns();
  if (columns.empty())
    return BadInput("data.labels_from: no output has a label; remove this key");
  if (labels.has_key() == labels.by_position()) {
    return BadInput(
        "data.labels_from: two writes of a table can differ in order, so give "
        "either `key`, a column that both data sets have, or `by_position: "
        "true` if you know that the order is the same");
  }
  if (labels.has_key() && std::ranges::count(columns, labels.key()) > 0)
    return BadInput("data.labels_from.key: is the label; name another column");
  if (labels.validation().empty() != data.validation().empty()) {
    return BadInput(
        "data.labels_from.validation: holds the labels of data.validation; "
        "give both or neither");
  }
  return absl::OkStatus();
}

absl::Status CheckSplit(const v1::DataSpec& data) {
  if (data.validation_split() > 0 && !data.validation().empty()) {
    return BadInput(
        "data.validation_split: cannot be used with data.validation; keep one");
  }
  if (!data.has_validation_by() && !data.has_validation_last())
    return absl::OkStatus();
  const std::string_view own = data.has_validation_by() ? "by" : "last";
  if (const std::string_view other =
          FirstGiven({{"data.validation_split.last",
                       data.has_validation_by() && data.has_validation_last()},
                      {"data.validation_rows",
                       data.validation_rows() != v1::DataSpec::ROWS_RANDOM},
                      {"data.window, which sets aside the end of each series",
                       data.has_window()}});
      !other.empty()) {
    return BadInput(
        "data.validation_split.%s: cannot be used with %s; keep one", own,
        other);
  }
  if (data.validation_split() > 0) return absl::OkStatus();
  return BadInput(
      "data.validation_split: needs a share above 0, as in {share: 0.2, %s: "
      "COLUMN}",
      own);
}

}  // namespace

absl::Status CheckDataForm(const v1::JobSpec& job) {
  ABSL_RETURN_IF_ERROR(CheckOutputForm(job));
  return CheckInputForm(job.data());
}

absl::Status CheckData(const v1::JobSpec& job, const Wiring& wiring) {
  const v1::DataSpec& data = job.data();
  ABSL_RETURN_IF_ERROR(CheckSplit(data));
  ABSL_RETURN_IF_ERROR(CheckRetrieval(job, wiring));
  const DataConfig config = DataConfigOf(job);
  ABSL_RETURN_IF_ERROR(CheckLabelKeys(job, config));
  ABSL_RETURN_IF_ERROR(CheckInputs(config, wiring));
  ABSL_RETURN_IF_ERROR(CheckPaths(data));
  ABSL_RETURN_IF_ERROR(CheckLabelsFrom(config));
  ABSL_RETURN_IF_ERROR(CheckWindow(config));
  ABSL_RETURN_IF_ERROR(CheckPretrainedLayers(config, wiring));
  ABSL_RETURN_IF_ERROR(CheckTexts(config, wiring));
  return CheckCsvOptions(data.csv());
}

}  // namespace lockstep
