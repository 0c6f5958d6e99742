#include "common/plan/grown_weights.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/features/row_layout.h"
#include "common/model/architecture.h"

namespace lockstep {
namespace {

constexpr int64_t kUnknownWord = 1;

// For each feature input of the grown model, the old model's input whose
// weights it starts with.
class InputSources {
 public:
  InputSources(const v1::Encoding& before, const v1::Encoding& now) {
    const std::vector<ColumnEncoding> old_columns = ColumnEncodings(before);
    const std::vector<ColumnEncoding> new_columns = ColumnEncodings(now);
    const int count = std::min(before.features_size(), now.features_size());
    for (int i = 0; i < count; ++i) {
      const int64_t had = InputWidth(old_columns[i]);
      const int64_t has = InputWidth(new_columns[i]);
      // New inputs copy the last one, which is for unknown values. A constant
      // column only ever used that one, so then its old inputs copy it too.
      const bool all_last = has > had && before.features(i).constant();
      for (int64_t at = 0; at < has; ++at)
        sources_.push_back(had_ + (all_last ? had - 1 : std::min(at, had - 1)));
      had_ += had;
    }
  }

  // The old index for each entry of a tensor's axis that grew from `had` to
  // `has`. The axis has one block for each step of a flattened sequence, and
  // each block ends in the features. Empty if the sizes do not fit that.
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
  int64_t had_ = 0;  // The old model's feature inputs.
};

// Appends the `values` of the tensor `before` to `weights`, grown to the shape
// `now`.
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

absl::StatusOr<std::vector<float>> GrownWeights(const Model& model,
                                                const v1::JobSpec& job,
                                                const v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const Architecture grown,
                        BuildArchitecture(job, encoding));
  const auto& before = model.graph.parameters();
  const auto& now = grown.model.parameters();
  const InputSources inputs(model.info.encoding(), encoding);
  std::vector<float> weights;
  for (size_t i = 0; i < std::min(before.size(), now.size()); ++i) {
    AppendGrown(before[i], now[i].shape, &model.weights[before[i].offset],
                inputs, weights);
  }
  if (std::ssize(weights) == grown.model.weight_count()) return weights;
  return BadInput(
      "init_from: its weights do not fit the job's layers on this data; remove "
      "init_from, or raise data.min_category_rows");
}

}  // namespace lockstep
