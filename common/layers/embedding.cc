// Keras's Embedding, a table with one trained vector for each id, and the other
// layers that start a sequence: a position embedding, and Masking.
#include <algorithm>

#include "common/layers/axes.h"
#include "common/layers/layer.h"

namespace lockstep {
namespace {

// The vectors of an input under `ids`, which is [..., columns] or [...,
// columns, bag].
Value EmbedColumns(const v1::Embedding& options, const IdLayout& layout,
                   Value table, Value ids) {
  Value y = Gather(table, ids);
  Shape shape = y.shape();
  if (layout.bag > 0) {
    const int bag = ids.rank() - 1;
    const Value present = WithUnitAxis(Less(-1, ids));
    y = ReduceSum(y * present, bag, bag + 1);
    if (options.combiner() == v1::Embedding::COMBINER_MEAN)
      y = y / Max(ReduceSum(present, bag, bag + 1), 1);
    shape.erase(shape.begin() + bag);
  }
  if (layout.columns == 1 && shape.size() > 1) shape.erase(shape.end() - 2);
  return Reshape(y, shape);
}

absl::Status CheckEmbedding(const v1::Embedding& options, const IdLayout& ids) {
  const bool has_vocabulary = ids.tokens + ids.columns > 0;
  if (!has_vocabulary && !options.has_input_dim()) {
    return BadInput(
        "needs an input of `ids`, or of `text` with a vocabulary, or else "
        "input_dim if the features are ids");
  }
  if (has_vocabulary && options.has_input_dim() &&
      options.input_dim() < ids.vocabulary) {
    return BadInput("input_dim is less than the vocabulary's %d ids; remove it",
                    ids.vocabulary);
  }
  if (ids.columns > 0 && options.mask_zero()) {
    return BadInput(
        "mask_zero is for the padding of a text, and columns under `ids` have "
        "none; remove it");
  }
  if (options.lazy() && (options.embeddings_regularizer().l1() > 0 ||
                         options.embeddings_regularizer().l2() > 0)) {
    return BadInput(
        "embeddings_regularizer reads every row in every step, which lazy is "
        "there to avoid; remove one, or use the optimizer's weight_decay, "
        "which "
        "lazy applies to each batch's rows");
  }
  if (ids.columns == 0 && options.has_combiner())
    return BadInput("combiner is for an input with `ids`; remove it");
  return absl::OkStatus();
}

absl::StatusOr<Value> Embedding(const v1::Embedding& options, Value x,
                                LayerContext& layer) {
  const IdLayout& layout = layer.place().ids;
  ABSL_RETURN_IF_ERROR(CheckEmbedding(options, layout));
  int64_t entries = options.input_dim();
  if (layout.tokens + layout.columns > 0)
    entries = std::max(entries, layout.vocabulary);
  const Value table =
      layer.Weight("embeddings", {entries, options.output_dim()},
                   {.kind = Initializer::kUniform, .spread = 0.05F});
  if (layout.columns > 0) return EmbedColumns(options, layout, table, x);

  const int64_t others = layout.tokens > 0 ? x.count() - layout.tokens : 0;
  if (layout.tokens > 0) x = Reshape(x, {x.count()});
  const Value ids = others > 0 ? Slice(x, 0, 0, layout.tokens) : x;
  if (options.mask_zero()) layer.SetMask(Less(0, ids));
  if (others == 0) return Gather(table, ids);
  // A row's other features are put after the vector of each of its words.
  return Concat(
      {Gather(table, ids), Broadcast(Slice(x, 0, layout.tokens, others),
                                     {{layout.tokens, others}, x.scope()})},
      -1);
}

absl::StatusOr<Value> PositionEmbedding(const v1::PositionEmbedding& options,
                                        Value x, LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckSequence(x));
  const int64_t length =
      options.has_sequence_length() ? options.sequence_length() : x.size(0);
  if (length < x.size(0)) {
    return BadInput("sequence_length is less than the input's %d steps",
                    x.size(0));
  }
  const Value table =
      layer.Weight("embeddings", {length, x.size(1)}, kGlorotUniform);
  layer.KeepsMask();
  return x + (length == x.size(0) ? table : Slice(table, 0, 0, x.size(0)));
}

absl::StatusOr<Value> MaskingLayer(const v1::Masking& options, Value x,
                                   LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckSequence(x));
  const Value kept = ReduceMax(1 - Equal(x, options.mask_value()), 1, 2);
  layer.SetMask(Reshape(kept, {x.size(0)}));
  return x * kept;
}

const LayerKind kEmbeddingLayers[] = {
    {v1::Layer::kEmbedding, Embedding},
    {v1::Layer::kPositionEmbedding, PositionEmbedding},
    {v1::Layer::kMasking, MaskingLayer}};

}  // namespace
}  // namespace lockstep
