// Keras's Embedding: a table with one trained vector for each id.
#include <algorithm>

#include "common/layers/layer.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> Embedding(const v1::Embedding& options, Value x,
                                LayerContext& layer) {
  const Tokens tokens = layer.place().tokens;
  if (layer.place().index > 0)
    return BadInput("must be the first layer, since it takes ids");
  if (tokens.count == 0 && !options.has_input_dim()) {
    return BadInput(
        "needs data.text with a vocabulary, or input_dim if the features are "
        "ids");
  }
  int64_t entries = options.input_dim();
  if (tokens.count > 0 && options.has_input_dim() &&
      entries < tokens.vocabulary) {
    return BadInput("input_dim is less than the vocabulary's %d ids; remove it",
                    tokens.vocabulary);
  }
  if (tokens.count > 0) entries = std::max(entries, tokens.vocabulary);
  const Value table =
      layer.Weight("embeddings", {entries, options.output_dim()},
                   {.kind = Initializer::kUniform, .spread = 0.05F});
  if (tokens.count == 0) return Gather(table, x);

  // A row's other features are put after the vector of each of its words.
  const Value row = Reshape(x, {x.count()});
  const int64_t others = x.count() - tokens.count;
  if (others == 0) return Gather(table, row);
  return Concat({Gather(table, Slice(row, 0, 0, tokens.count)),
                 Broadcast(Slice(row, 0, tokens.count, others),
                           {{tokens.count, others}, x.scope()})},
                -1);
}

const LayerKind kEmbeddingLayer(v1::Layer::kEmbedding, Embedding);

}  // namespace
}  // namespace lockstep
