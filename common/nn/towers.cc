#include "common/nn/towers.h"

#include <algorithm>

#include <cmath>
#include "common/base/id_floats.h"
#include "common/base/messages.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

Value ValueNamed(const ModelGraph& model, const std::string& name) {
  const auto layer =
      std::ranges::find(model.layers(), name, &LayerSummary::name);
  if (layer == model.layers().end() || !layer->output.has_rows()) return {};
  return layer->output;
}

Value Flattened(Value x) { return Reshape(x, {x.count()}); }

Value LogOfCount(Value count, ModelGraph::Mode mode) {
  // In training, this row counts too.
  if (mode == ModelGraph::Mode::kTraining) return Log(count + 1);
  // A candidate that training never saw counts as the lane's others do. A fixed
  // count would make the loss drift from epoch to epoch, as the others grow.
  const Value seen = Less(0, count);
  const Value log = Log(Max(count, 1));
  const Value total = LaneTotal(log);
  return Select(seen, log, total / Max(LaneTotal(seen), 1));
}

}  // namespace

absl::Status Towers::Check(const ModelGraph& model) const {
  const Value left = ValueNamed(model, query);
  const Value right = ValueNamed(model, candidate);
  const Value score = ValueNamed(model, dot);
  if (!left || !right || !score || score.count() != 1 ||
      left.count() != right.count()) {
    return BadInput(
        "in_batch_softmax needs one vector from each tower; end %s and %s in "
        "a flatten or a dense layer",
        Quoted(query), Quoted(candidate));
  }
  const Value counts = model.FindWeight(CountsName());
  const auto fits = [&](const std::string& name) {
    const Value input = ValueNamed(model, name);
    return input && id_column < input.count();
  };
  if (inputs.empty() || !std::ranges::all_of(inputs, fits) ||
      (counts && (id_column < 0 || counts.rank() != 2 || counts.size(1) != 1)))
    return BadInput("in_batch_softmax cannot tell the candidates apart");
  return absl::OkStatus();
}

Value Towers::LossOf(const ModelGraph& model, ModelGraph::Mode mode) const {
  const auto vector_of = [&](const std::string& name) {
    const Value x = Flattened(ValueNamed(model, name));
    return normalize ? UnitLength(x, 0, 1e-7) : x;
  };
  const Value queries = vector_of(query) * (1 / temperature);
  const Value candidates = vector_of(candidate);
  std::vector<Value> parts;
  parts.reserve(inputs.size());
  for (const std::string& name : inputs)
    parts.push_back(Flattened(ValueNamed(model, name)));
  Value identity = parts.size() == 1 ? parts[0] : graph::Concat(parts, 0);
  const Value counts = model.FindWeight(CountsName());
  Value offset =
      Broadcast(Constant(queries.graph(), 0), {{1}, graph::Scope::kRow});
  if (counts) {
    const Value id = Slice(identity, 0, id_column, 1);
    const Value count = Flattened(Gather(counts, id));
    // Unknown ids are many candidates, each of them rare. NaN equals nothing.
    const Value is_unknown = Equal(id, FloatOfId(unknown_id));
    const auto sharers =
        static_cast<double>(std::max<int64_t>(unknown_candidates, 1));
    offset = LogOfCount(Select(is_unknown, count / sharers, count), mode);
    identity = Select(is_unknown, NAN, id);
  }
  return InBatchSoftmax(queries, candidates, offset, identity, lane_rows);
}

}  // namespace lockstep
