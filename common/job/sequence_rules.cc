#include "common/job/sequence_rules.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

struct ColumnList {
  template <typename List>
  ColumnList(std::string key, const List& list)
      : key(std::move(key)), columns(list.begin(), list.end()) {}

  std::string key;
  std::vector<std::string> columns;
};

std::vector<ColumnList> LabelColumnLists(const DataConfig& config) {
  std::vector<ColumnList> lists;
  lists.reserve(config.outputs.size());
  for (const OutputConfig& output : config.outputs)
    lists.emplace_back(output.label_key, output.labels);
  return lists;
}

absl::Status CheckDisjoint(const ColumnList& own,
                           const std::vector<ColumnList>& others) {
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

absl::Status CheckTextColumns(const DataConfig& config,
                              const InputConfig& input) {
  std::vector<ColumnList> others = LabelColumnLists(config);
  others.emplace_back(input.key + ".features", input.spec.features());
  others.emplace_back("data.ignore", config.spec.ignore());
  others.emplace_back(input.key + ".categorical", input.spec.categorical());
  for (const OutputConfig& output : config.outputs) {
    if (!output.weight.empty())
      others.emplace_back(output.weight_key, std::vector{output.weight});
  }
  const ColumnList columns = {input.key + ".text.columns",
                              input.spec.text().columns()};
  ABSL_RETURN_IF_ERROR(CheckDisjoint(columns, others));
  others.push_back(columns);
  return CheckDisjoint({input.key + ".text.pair", input.spec.text().pair()},
                       others);
}

// `first` is the first input with an encoder, and `embedding` one that reads
// this input, or null.
absl::Status CheckEncoderKeys(const InputConfig& input,
                              const InputConfig& first,
                              const WiredLayer* embedding) {
  const v1::TextOptions& text = input.spec.text();
  if (text.encoder().empty()) {
    return BadInput(
        "%s.text.encoder: is empty; name a model or a folder, or remove this "
        "key",
        input.key);
  }
  if (text.has_vocabulary() || text.has_min_rows()) {
    return BadInput(
        "%s.text.%s: an encoder brings its own vocabulary; remove one of the "
        "two keys",
        input.key, text.has_vocabulary() ? "vocabulary" : "min_rows");
  }
  if (embedding) {
    return BadInput(
        "%s: %s.text.encoder already gives each text a vector; start with a "
        "dense layer",
        embedding->key, input.key);
  }
  const v1::TextOptions& other = first.spec.text();
  for (const auto& [key, differs] :
       {std::pair("encoder", text.encoder() != other.encoder()),
        {"revision", text.revision() != other.revision()},
        {"pooling", text.has_pooling() != other.has_pooling() ||
                        text.pooling() != other.pooling()},
        {"prefix", text.has_prefix() != other.has_prefix() ||
                       text.prefix() != other.prefix()},
        {"length", text.has_length() != other.has_length() ||
                       text.length() != other.length()}}) {
    if (!differs) continue;
    return BadInput(
        "%s.text.%s: differs from that of %s, but a run has one encoder for "
        "all its texts; make them alike",
        input.key, key, first.key);
  }
  return absl::OkStatus();
}

absl::Status CheckVocabularyKeys(const InputConfig& input, bool embedded) {
  const v1::TextOptions& text = input.spec.text();
  for (const auto& [key, given] : {std::pair("revision", text.has_revision()),
                                   {"pooling", text.has_pooling()},
                                   {"prefix", text.has_prefix()}}) {
    if (given) {
      return BadInput(
          "%s.text.%s: is for an encoder; name one under %s.text.encoder, or "
          "remove this key",
          input.key, key, input.key);
    }
  }
  if (!input.spec.shape().empty()) {
    return BadInput(
        "%s.shape: a text's shape is %s.text.length; remove this key",
        input.key, input.key);
  }
  if (embedded) return absl::OkStatus();
  return BadInput(
      "%s.text: words become ids, which need embedding: {output_dim: 64} as "
      "the first layer%s; add that, or a layer such as pretrained: {model: "
      "sentence-transformers/all-MiniLM-L6-v2}, or set %s.text.encoder to such "
      "a model",
      input.key, input.key == "data" ? "" : " that reads them", input.key);
}

}  // namespace

absl::Status CheckWindow(const DataConfig& config) {
  const v1::DataSpec& data = config.spec;
  if (!data.has_window()) return absl::OkStatus();
  std::vector<std::pair<std::string, bool>> keys = {
      {"data.stream", data.stream()},
      {"data.shuffle_rows", data.has_shuffle_rows()},
      {"data.labels_from", data.has_labels_from()}};
  for (const InputConfig& input : config.inputs)
    keys.emplace_back(input.key + ".text", input.spec.has_text());
  for (const auto& [key, given] : keys) {
    if (given)
      return BadInput("%s: cannot be used with data.window; keep one", key);
  }
  std::vector<ColumnList> others = LabelColumnLists(config);
  const ColumnList group_by = {"data.window.group_by",
                               data.window().group_by()};
  ABSL_RETURN_IF_ERROR(CheckDisjoint(group_by, others));
  others.push_back(group_by);
  return CheckDisjoint({"data.window.order_by", data.window().order_by()},
                       others);
}

absl::Status CheckTexts(const DataConfig& config, const Wiring& wiring) {
  const InputConfig* first_encoder = nullptr;
  for (int i = 0; i < std::ssize(config.inputs); ++i) {
    const InputConfig& input = config.inputs[i];
    if (!input.spec.has_text()) continue;
    ABSL_RETURN_IF_ERROR(CheckTextColumns(config, input));
    if (input.pretrained) continue;
    const std::vector<const WiredLayer*> embeddings = wiring.EmbeddingsOf(i);
    if (!input.spec.text().has_encoder()) {
      const auto gathers = [&](const WiredLayer& layer) {
        return std::ranges::count(layer.inputs, i) > 0 &&
               layer.spec->has_graph();
      };
      ABSL_RETURN_IF_ERROR(CheckVocabularyKeys(
          input,
          !embeddings.empty() || std::ranges::any_of(wiring.layers, gathers)));
      continue;
    }
    if (!first_encoder) first_encoder = &input;
    ABSL_RETURN_IF_ERROR(CheckEncoderKeys(
        input, *first_encoder, embeddings.empty() ? nullptr : embeddings[0]));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
