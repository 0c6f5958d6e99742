// The ops on packed tokens. A packed value is a tensor whose first axis counts
// the tokens of all rows, so padding costs nothing in ONNX either.
#include <limits>

#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

// Moves tokens between their packed form and [rows, steps, ...].
class TokenPlaces {
 public:
  // With `tight`, there are only as many steps as the longest row has.
  TokenPlaces(const Operands& at, const graph::Packing& packing, bool tight)
      : onnx_(at.onnx) {
    const graph::Value given = at.result().graph().value(packing.lengths);
    OnnxValue lengths = onnx_.Reshape(at.values.Get(given), {1});
    const OnnxValue fits = onnx_.Op(
        "And", {onnx_.Op("Greater", {lengths, onnx_.Float(0)}),
                onnx_.Op("Less", {lengths, onnx_.Float(static_cast<float>(
                                               packing.length + 1))})});
    lengths = onnx_.Cast(onnx_.Op("Where", {fits, lengths, onnx_.Float(0)}),
                         OnnxGraph::kInt64);
    OnnxValue steps = onnx_.Integer(packing.length);
    if (tight) {
      const OnnxValue some = onnx_.Concat({Flat(lengths), onnx_.Integers({1})});
      steps = onnx_.Op("ReduceMax", {some}, {{"keepdims", int64_t{0}}});
    }
    places_ = onnx_.Op("Range", {onnx_.Integer(0), steps, onnx_.Integer(1)});
    mask_ = onnx_.Op("Less", {places_, lengths});
    lengths_ = lengths;
  }

  const OnnxValue& mask() const { return mask_; }  // [rows, steps]

  OnnxValue Pack(const OnnxValue& padded, Shape token) const {
    token.insert(token.begin(), -1);
    return onnx_.Op(
        "Compress",
        {onnx_.Op("Reshape", {padded, onnx_.Integers(token)}), Flat(mask_)},
        {{"axis", int64_t{0}}});
  }

  // Padding is read from a token of zeros, which is put before the others.
  OnnxValue Unpack(const OnnxValue& packed, int token_rank) const {
    Shape pads(2 * (token_rank + size_t{1}));
    pads[0] = 1;
    const OnnxValue starts = onnx_.Op("CumSum", {lengths_, onnx_.Integer(0)},
                                      {{"exclusive", int64_t{1}}});
    const OnnxValue own =
        onnx_.Op("Add", {onnx_.Op("Add", {starts, onnx_.Integer(1)}), places_});
    return onnx_.Op("Gather",
                    {onnx_.Op("Pad", {packed, onnx_.Integers(pads)}),
                     onnx_.Op("Where", {mask_, own, onnx_.Integer(0)})});
  }

 private:
  OnnxValue Flat(const OnnxValue& x) const {
    return onnx_.Op("Reshape", {x, onnx_.Integers({-1})});
  }

  OnnxGraph& onnx_;
  OnnxValue lengths_;  // [rows, 1]
  OnnxValue places_;   // [steps]
  OnnxValue mask_;
};

}  // namespace

OnnxValue WritePackTokens(const Operands& at) {
  return TokenPlaces(at, at.result().packing(), /*tight=*/false)
      .Pack(at.Input(0), at.result().shape());
}

OnnxValue WriteUnpackTokens(const Operands& at) {
  return TokenPlaces(at, at.inputs[0].packing(), /*tight=*/false)
      .Unpack(at.Input(0), at.inputs[0].rank());
}

OnnxValue WriteSelfAttention(const Operands& at) {
  OnnxGraph& onnx = at.onnx;
  const TokenPlaces places(at, at.result().packing(), /*tight=*/true);
  const int64_t width = at.result().count();
  const int64_t heads = at.integer(0);
  const OnnxValue qkv = places.Unpack(at.Input(0), 1);
  const auto part = [&](int64_t index, const Shape& axes) {
    const OnnxValue own =
        onnx.Slice(qkv, 2, index * width, (index + 1) * width);
    return onnx.Transpose(onnx.Reshape(own, {heads, width / heads}, 2), axes);
  };
  const OnnxValue queries = part(0, {0, 2, 1, 3});
  const OnnxValue keys = part(1, {0, 2, 3, 1});
  const OnnxValue values = part(2, {0, 2, 1, 3});
  const OnnxValue products = onnx.Op("MatMul", {queries, keys});
  const OnnxValue scores = onnx.Op(
      "Where",
      {onnx.Op("Unsqueeze", {places.mask(), onnx.Integers({1, 2})}),
       onnx.Op("Mul", {products, onnx.Float(at.node.attributes.number)}),
       onnx.Float(std::numeric_limits<float>::lowest())});
  const OnnxValue mixed =
      onnx.Op("MatMul", {onnx.Op("Softmax", {scores}), values});
  return places.Pack(onnx.Transpose(mixed, {0, 2, 1, 3}), {width});
}

}  // namespace lockstep::client
