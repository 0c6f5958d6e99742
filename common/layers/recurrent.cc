// Keras's LSTM, GRU and Bidirectional.
#include <string>

#include "common/layers/layer.h"

namespace lockstep {
namespace {

enum class Cell { kLstm, kGru };

// `side` goes before the names of its weights.
Value Recur(Cell cell, const v1::Recurrent& options, const std::string& side,
            Value x, Value mask, LayerContext& layer) {
  const int64_t units = options.units();
  const int64_t gates = (cell == Cell::kLstm ? 4 : 3) * units;
  const Value kernel =
      layer.Weight(side + "kernel", {x.size(1), gates}, kGlorotUniform);
  const Value recurrent = layer.Weight(
      side + "recurrent_kernel", {units, gates}, {Initializer::kOrthogonal});
  v1::Activation range;
  range.mutable_tanh();
  layer.EndsIn(range);
  if (options.return_sequences()) layer.KeepsMask();
  if (cell == Cell::kGru) {
    return Gru(x, kernel, recurrent, layer.Weight(side + "bias", {2, gates}),
               options.return_sequences(), mask);
  }
  const Value bias =
      layer.Weight(side + "bias", {gates}, {Initializer::kUnitForgetBias});
  return Lstm(x, Concat({kernel, recurrent, Reshape(bias, {1, gates})}, 0),
              options.return_sequences(), mask);
}

template <Cell kCell>
absl::StatusOr<Value> Recurrent(const v1::Recurrent& options, Value x,
                                LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckSequence(x));
  return Recur(kCell, options, "", x, layer.mask(), layer);
}

absl::StatusOr<Value> Bidirectional(const v1::Bidirectional& options, Value x,
                                    LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckSequence(x));
  const Cell cell = options.has_gru() ? Cell::kGru : Cell::kLstm;
  const v1::Recurrent& each =
      options.has_gru() ? options.gru() : options.lstm();
  const Value mask = layer.mask();
  const Value forward = Recur(cell, each, "forward/", x, mask, layer);
  const Value reversed_mask = mask ? Reverse(mask, 0) : Value();
  Value backward =
      Recur(cell, each, "backward/", Reverse(x, 0), reversed_mask, layer);
  if (each.return_sequences()) backward = Reverse(backward, 0);
  const Value both = Concat({forward, backward}, -1);
  if (!mask || !each.return_sequences()) return both;
  // Unlike a plain LSTM or GRU, it gives zeros at the masked steps.
  return Select(Reshape(mask, {x.size(0), 1}), both, 0);
}

const LayerKind kRecurrentLayers[] = {
    {v1::Layer::kLstm, Recurrent<Cell::kLstm>},
    {v1::Layer::kGru, Recurrent<Cell::kGru>},
    {v1::Layer::kBidirectional, Bidirectional}};

}  // namespace
}  // namespace lockstep
