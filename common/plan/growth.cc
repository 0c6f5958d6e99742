#include "common/plan/growth.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/row_layout.h"
#include "common/data/paths/limits.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

constexpr int64_t kUnknownWord = 1;

// Whether the features still lie side by side on the last axis when they reach
// the first layer that mixes them.
bool HasRoomForInputs(const v1::JobSpec& job) {
  const auto first = std::ranges::find_if(job.model(), [](const auto& layer) {
    return layer.has_reshape() || layer.has_dense() || layer.has_conv1d() ||
           layer.has_lstm() || layer.has_gru() || layer.has_bidirectional();
  });
  return job.data().shape().empty() && first != job.model().end() &&
         !first->has_reshape();
}

absl::Status GrowCategories(const v1::JobSpec& job, const ValueCounts& found,
                            v1::Feature& feature, v1::Plan& plan) {
  v1::Categories& categories = *feature.mutable_categories();
  const int known = categories.values_size();
  const int64_t fewest =
      job.data().has_min_category_rows()
          ? job.data().min_category_rows()
          : std::clamp<int64_t>(plan.train_rows() / 100, 1, 10);
  ValueCounts joined = found;
  joined.JoinSpellings(categories.merge_spellings());
  const ValueCounts::List counts = joined.Sorted();
  v1::ValueCount rare;
  for (const v1::ValueCount& each : counts) {
    if (each.count() >= fewest) {
      categories.add_values(each.value());
    } else {
      if (rare.count() == 0) rare.set_value(each.value());
      rare.set_count(rare.count() + each.count());
    }
  }
  const int added = categories.values_size() - known;
  const std::string column = Quoted(feature.column());
  if (found.overflows() || categories.values_size() > kMaxCategories) {
    return BadInput(
        "init_from: with its new values, the column %s passes the limit of %s "
        "categories or %s bytes of them; empty the cells of the rare ones",
        column, Grouped(kMaxCategories), Grouped(kMaxCategoryBytes));
  }
  if (added > 0 && !HasRoomForInputs(job)) {
    return BadInput(
        "init_from: the column %s has %s that the model lacks, such as %s, and "
        "layers that reshape a row have no place for more; remove init_from, "
        "or set data.min_category_rows: %d to count them as gaps",
        column, Counted(added, "value"), Quoted(counts[0].value()),
        counts[0].count() + 1);
  }
  if (added > 0) {
    feature.clear_constant();
    plan.add_notes(absl::StrFormat(
        "column %s: the categories of the init_from model gain %s, such as %s",
        column, Counted(added, "new value"), Quoted(counts[0].value())));
  }
  if (rare.count() > 0) {
    plan.add_notes(absl::StrFormat(
        "column %s: the init_from model lacks the value of %s, such as %s; "
        "values in under %d rows (data.min_category_rows) count as gaps",
        column, Counted(rare.count(), "row"), Quoted(rare.value()), fewest));
  }
  return absl::OkStatus();
}

void GrowVocabulary(const v1::JobSpec& job, const WordCounts& words,
                    v1::Plan& plan) {
  v1::TextEncoding afresh;
  if (!words.Finish(job.data().text(), afresh).ok()) return;
  v1::TextEncoding& text = *plan.mutable_encoding()->mutable_text();
  const absl::flat_hash_set<std::string> known(text.vocabulary().begin(),
                                               text.vocabulary().end());
  std::vector<std::string> lacking;
  for (const std::string& word : afresh.vocabulary()) {
    if (!known.contains(word)) lacking.push_back(word);
  }
  const v1::Embedding& embedding = job.model(0).embedding();
  int64_t ids = job.data().text().vocabulary();
  if (embedding.has_input_dim())
    ids = std::min<int64_t>(ids, embedding.input_dim());
  const int64_t added = std::clamp<int64_t>(
      ids - kReservedIds - text.vocabulary_size(), 0, std::ssize(lacking));
  text.mutable_vocabulary()->Add(lacking.begin(), lacking.begin() + added);
  if (added > 0) {
    plan.add_notes(absl::StrFormat(
        "the vocabulary of the init_from model gains %s, such as %s",
        Counted(added, "new word"), Quoted(lacking[0])));
  }
  if (added < std::ssize(lacking)) {
    plan.add_notes(absl::StrFormat(
        "the vocabulary of the init_from model is full, and leaves %s unknown, "
        "such as %s; %s",
        Counted(lacking.size() - added, "new word"), Quoted(lacking[added]),
        embedding.has_input_dim() ? "model[0].embedding.input_dim is its limit"
                                  : "raise data.text.vocabulary"));
  }
}

// Those that the job would learn from if it started afresh.
void NoteUnusedColumns(const v1::DataSpec& data, v1::Plan& plan) {
  absl::flat_hash_set<std::string> settled(data.ignore().begin(),
                                           data.ignore().end());
  for (const std::string& name : NamedColumns(data)) settled.insert(name);
  for (const std::string& name : data.categorical()) settled.erase(name);
  for (const std::string& name : FeatureColumns(plan.encoding()))
    settled.insert(name);
  std::vector<std::string> unused;
  for (const std::string& name : plan.encoding().columns()) {
    if (data.features().empty() && !settled.contains(name))
      unused.push_back(name);
  }
  for (const v1::Feature& feature : plan.encoding().features()) {
    if (feature.constant()) unused.push_back(feature.column());
  }
  if (unused.empty()) return;
  plan.add_notes(absl::StrFormat(
      "the init_from model does not learn from %s, which it lacked or which "
      "never varied; only a run without init_from can",
      QuotedList(unused)));
}

int64_t InputWidth(const v1::Feature& feature) {
  v1::Encoding alone;
  *alone.add_features() = feature;
  return RowLayout(alone, /*weight=*/false).input_width();
}

// Which of a model's inputs each of the grown model's takes after.
class InputSources {
 public:
  InputSources(const v1::Encoding& before, const v1::Encoding& now) {
    const int count = std::min(before.features_size(), now.features_size());
    for (int i = 0; i < count; ++i) {
      const int64_t had = InputWidth(before.features(i));
      const int64_t has = InputWidth(now.features(i));
      // Every row of a constant column had the last slot.
      const bool all_last = has > had && before.features(i).constant();
      for (int64_t at = 0; at < has; ++at)
        sources_.push_back(had_ + (all_last ? had - 1 : std::min(at, had - 1)));
      had_ += had;
    }
  }

  // For a tensor's axis that grew from `had` to `has`. It is one block for each
  // step of a flattened sequence, and a block ends in the features. Empty if
  // the sizes do not fit that.
  std::vector<int64_t> OnAxis(int64_t had, int64_t has) const {
    const int64_t added = std::ssize(sources_) - had_;
    const int64_t blocks = added > 0 ? (has - had) / added : 0;
    if (blocks < 1 || had / blocks < had_) return {};
    std::vector<int64_t> sources;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t features = (block + 1) * (had / blocks) - had_;
      for (int64_t at = block * (had / blocks); at < features; ++at)
        sources.push_back(at);
      for (const int64_t at : sources_) sources.push_back(features + at);
    }
    return sources;
  }

 private:
  std::vector<int64_t> sources_;
  int64_t had_ = 0;
};

// Appends the tensor `before`, whose `values` those are, in the shape `now`.
void AppendGrown(const Parameter& before, const Shape& now, const float* values,
                 const InputSources& inputs, std::vector<float>& weights) {
  const auto [had, has] = std::ranges::mismatch(before.shape, now);
  const int64_t count = ElementCount(before.shape);
  if (had == before.shape.end() || has == now.end()) {
    weights.insert(weights.end(), values, values + count);
    return;
  }
  std::vector<int64_t> sources;
  if (before.name.ends_with("/embeddings")) {
    for (int64_t id = 0; id < *has; ++id)
      sources.push_back(id < *had ? id : kUnknownWord);
  } else {
    sources = inputs.OnAxis(*had, *has);
  }
  const int64_t inner = ElementCount(Shape(had + 1, before.shape.end()));
  for (const float* const end = values + count; values < end;
       values += *had * inner) {
    for (const int64_t at : sources) {
      weights.insert(weights.end(), values + at * inner,
                     values + (at + 1) * inner);
    }
  }
}

}  // namespace

absl::Status GrowEncoding(const v1::JobSpec& job,
                          absl::Span<const ValueCounts> new_values,
                          const WordCounts& words, v1::Plan& plan) {
  v1::Encoding& encoding = *plan.mutable_encoding();
  for (int i = 0; i < encoding.features_size(); ++i) {
    if (new_values.at(i).size() == 0) continue;
    ABSL_RETURN_IF_ERROR(GrowCategories(job, new_values[i],
                                        *encoding.mutable_features(i), plan));
  }
  if (encoding.has_text() && !encoding.text().has_encoder())
    GrowVocabulary(job, words, plan);
  NoteUnusedColumns(job.data(), plan);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<float>> GrownWeights(const Model& model,
                                                const v1::JobSpec& job,
                                                const v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const Architecture grown,
                        BuildArchitecture(job, encoding));
  const auto& before = model.architecture.network.parameters();
  const auto& now = grown.network.parameters();
  const InputSources inputs(model.info.encoding(), encoding);
  std::vector<float> weights;
  for (size_t i = 0; i < std::min(before.size(), now.size()); ++i) {
    AppendGrown(before[i], now[i].shape, &model.weights[before[i].offset],
                inputs, weights);
  }
  if (std::ssize(weights) == grown.network.weight_count()) return weights;
  return BadInput(
      "init_from: its weights do not fit the job's layers on this data; remove "
      "init_from, or raise data.min_category_rows");
}

}  // namespace lockstep
