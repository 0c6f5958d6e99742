#include "common/job/sequence_rules.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

struct ColumnList {
  std::string_view key;
  const Names& columns;
};

absl::Status CheckDisjoint(const ColumnList& own,
                           std::initializer_list<ColumnList> others) {
  std::set<std::string_view> seen;
  for (const std::string& column : own.columns) {
    if (!seen.insert(column).second)
      return BadInput("%s: %s is listed twice", own.key, Quoted(column));
    for (const ColumnList& other : others) {
      if (std::ranges::count(other.columns, column) == 0) continue;
      return BadInput("%s: %s is also under %s; keep one", own.key,
                      Quoted(column), other.key);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckEncoderKeys(const v1::JobSpec& job) {
  const v1::TextOptions& text = job.data().text();
  if (text.encoder().empty()) {
    return BadInput(
        "data.text.encoder: is empty; name a model or a folder, or remove this "
        "key");
  }
  if (text.has_vocabulary() || text.has_min_rows()) {
    return BadInput(
        "data.text.%s: an encoder brings its own vocabulary; remove one of the "
        "two keys",
        text.has_vocabulary() ? "vocabulary" : "min_rows");
  }
  if (job.model(0).has_embedding()) {
    return BadInput(
        "model[0]: data.text.encoder already gives each text a vector; start "
        "with a dense layer");
  }
  return absl::OkStatus();
}

absl::Status CheckVocabularyKeys(const v1::JobSpec& job) {
  const v1::TextOptions& text = job.data().text();
  for (const auto& [key, given] : {std::pair("revision", text.has_revision()),
                                   {"pooling", text.has_pooling()},
                                   {"prefix", text.has_prefix()}}) {
    if (given) {
      return BadInput(
          "data.text.%s: is for an encoder; name one under data.text.encoder, "
          "or remove this key",
          key);
    }
  }
  if (!job.data().shape().empty()) {
    return BadInput(
        "data.shape: a text's shape is data.text.length; remove this key");
  }
  if (job.model(0).has_embedding()) return absl::OkStatus();
  return BadInput(
      "data.text: words become ids, which need embedding: {output_dim: 64} as "
      "the first layer; add that, or set "
      "data.text.encoder to a pretrained model such as "
      "sentence-transformers/all-MiniLM-L6-v2");
}

}  // namespace

absl::Status CheckWindow(const v1::DataSpec& data) {
  if (!data.has_window()) return absl::OkStatus();
  for (const auto& [key, given] : {std::pair("stream", data.stream()),
                                   {"shuffle_rows", data.has_shuffle_rows()},
                                   {"labels_from", data.has_labels_from()},
                                   {"text", data.has_text()}}) {
    if (given) {
      return BadInput("data.%s: cannot be used with data.window; keep one",
                      key);
    }
  }
  const ColumnList label = {"data.label", data.label()};
  const ColumnList group_by = {"data.window.group_by",
                               data.window().group_by()};
  ABSL_RETURN_IF_ERROR(CheckDisjoint(group_by, {label}));
  return CheckDisjoint({"data.window.order_by", data.window().order_by()},
                       {label, group_by});
}

absl::Status CheckText(const v1::JobSpec& job) {
  const v1::DataSpec& data = job.data();
  if (!data.has_text()) return absl::OkStatus();
  Names weight;
  if (data.has_weight()) *weight.Add() = data.weight();
  ABSL_RETURN_IF_ERROR(
      CheckDisjoint({"data.text.columns", data.text().columns()},
                    {{"data.label", data.label()},
                     {"data.features", data.features()},
                     {"data.ignore", data.ignore()},
                     {"data.categorical", data.categorical()},
                     {"data.weight", weight}}));
  return data.text().has_encoder() ? CheckEncoderKeys(job)
                                   : CheckVocabularyKeys(job);
}

}  // namespace lockstep
