#include "common/plan/sliced_ids.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "common/data/columns/kind_table.h"
#include "common/data/features/row_layout.h"
#include "common/graph/strides.h"

namespace lockstep {
namespace {

// Turns positions in the result of a slice or a transposition into those in its
// input.
void MoveToInput(const graph::Node& node, std::vector<int64_t>& positions) {
  const std::vector<int64_t>& integers = node.attributes.integers;
  const Shape own = graph::StridesOf(node.inputs[0].shape());
  Shape strides = own;
  int64_t first = 0;
  if (node.op == &graph::kSlice) {
    first = integers[1] * own[integers[0]];
    strides[integers[0]] *= integers[3];
  } else {
    for (size_t axis = 0; axis < own.size(); ++axis)
      strides[axis] = own[integers[axis]];
  }
  const Shape& shape = node.outputs[0].shape();
  for (int64_t& position : positions) {
    int64_t rest = std::exchange(position, first);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      position += rest % shape[axis] * strides[axis];
  }
}

// Where the model's input has the elements of `ids`. It is empty if they are
// computed.
std::vector<int64_t> PositionsInInput(const ModelGraph& model, Value ids) {
  std::vector<int64_t> positions(ids.count());
  std::iota(positions.begin(), positions.end(), 0);
  for (; ids != model.input(); ids = ids.node().inputs[0]) {
    const graph::Node& node = ids.node();
    if (node.op == &graph::kSlice || node.op == &graph::kTranspose) {
      MoveToInput(node, positions);
    } else if (node.op != &graph::kReshape) {
      return {};
    }
  }
  return positions;
}

// By the position in one row of the data, of which a window has several.
std::map<int64_t, int64_t> IdLimitsInRow(const ModelGraph& model,
                                         int64_t width) {
  std::map<int64_t, int64_t> limits;
  for (const graph::Node& node : model.graph().nodes()) {
    if (node.op != &graph::kGather) continue;
    const int64_t entries = node.inputs[0].size(0);
    for (const int64_t position : PositionsInInput(model, node.inputs[1])) {
      int64_t& limit = limits.emplace(position % width, entries).first->second;
      limit = std::min(limit, entries);
    }
  }
  return limits;
}

void MarkId(int64_t at, int64_t limit, v1::Feature& feature) {
  feature.set_id_limits(static_cast<int>(at), limit);
  if (feature.has_number()) return feature.mutable_number()->set_mean(0);
  v1::Vector& vector = *feature.mutable_vector();
  vector.set_mean(static_cast<int>(at % vector.mean_size()), 0);
}

}  // namespace

void MarkSlicedIds(const ModelGraph& model, v1::Encoding& encoding) {
  const std::map<int64_t, int64_t> limits = IdLimitsInRow(
      model,
      model.input().count() / std::max<int64_t>(encoding.window().length(), 1));
  int64_t end = 0;
  for (const ColumnEncoding& column : ColumnEncodingsInRowOrder(encoding)) {
    const int64_t first = std::exchange(end, end + InputWidth(column));
    if (!column.feature.has_number() && !column.feature.has_vector()) continue;
    v1::Feature& feature = *encoding.mutable_features(column.index);
    feature.clear_id_limits();
    // An input that is all ids has its own limit.
    if (column.id_limit() > 0) continue;
    for (auto id = limits.lower_bound(first); id != limits.lower_bound(end);
         ++id) {
      feature.mutable_id_limits()->resize(static_cast<int>(end - first), 0);
      MarkId(id->first - first, id->second, feature);
    }
  }
}

}  // namespace lockstep
