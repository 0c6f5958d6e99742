// The ops that pack tokens end to end, and the one that reads across them.
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

// A thread holds a few times the square of this many floats.
constexpr int64_t kMostAttendedTokens = 8192;

template <bool kUnpacks>
Launcher LowerPackTokens(const Node& node) {
  const Value packed = kUnpacks ? node.inputs[0] : node.outputs[0];
  return [width = packed.count()](const Call& call) {
    call.device.Launch(PackTokensArgs{call.lanes.tokens, width, kUnpacks,
                                      call.in[0], call.out[0]});
  };
}

Shapes PackTokensShapes(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  if (shape.empty() || node.inputs[1].count() != 1)
    return BadInput("needs steps, and one length for each row");
  return std::vector<Shape>{{shape.begin() + 1, shape.end()}};
}

Shapes UnpackTokensShapes(const Node& node) {
  const Value x = node.inputs[0];
  Shape shape = x.shape();
  shape.insert(shape.begin(), x.packing().length);
  return ShapesIf(static_cast<bool>(x.packing()), "packed tokens", {shape});
}

Shapes SelfAttentionShapes(const Node& node) {
  const Value qkv = node.inputs[0];
  const int64_t heads = node.attributes.integers[0];
  if (qkv.packing().length > kMostAttendedTokens)
    return BadInput("takes at most %d tokens", kMostAttendedTokens);
  return ShapesIf(qkv.packing() && qkv.rank() == 1 && heads > 0 &&
                      qkv.count() % (3 * heads) == 0,
                  "packed tokens, with three vectors for each head",
                  {{qkv.count() / 3}});
}

// The node's first input is qkv.
auto AttentionOf(const Node& node) {
  const std::vector<int64_t>& integers = node.attributes.integers;
  Attention fixed = {.heads = integers[0],
                     .head_width = node.inputs[0].count() / (3 * integers[0]),
                     .scale = node.attributes.number};
  if (integers.size() > 1) {
    fixed.salt = static_cast<uint32_t>(integers[1]);
    fixed.threshold = static_cast<uint32_t>(integers[2]);
    fixed.dropout_scale =
        static_cast<float>(1 / (1 - fixed.threshold * 0x1p-32));
  }
  return [fixed](const Call& call) {
    Attention attention = fixed;
    attention.tokens = call.lanes.tokens;
    attention.qkv = call.in[0];
    attention.token_keys = call.row_keys;
    return attention;
  };
}

// Its inputs are qkv and dy, and its attributes are the forward pass's.
const Op kSelfAttentionGradient = {
    .name = "self_attention_gradient",
    .inputs = {Op::kRows, Op::kRows},
    .integers = Op::kAnyNumber,
    .shapes = [](const Node& node) -> Shapes {
      return std::vector<Shape>{node.inputs[0].shape(),
                                {node.attributes.integers[0],
                                 AttentionBackwardArgs::kScratchPerHead}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [attention = AttentionOf(node)](const Call& call) {
        call.device.Launch(AttentionBackwardArgs{attention(call), call.in[1],
                                                 call.out[1], call.out[0]});
      };
    }};

constexpr Op SelfAttentionOp(std::string_view name, int integers) {
  return {.name = name,
          .inputs = {Op::kRows},
          .integers = integers,
          .shapes = SelfAttentionShapes,
          .gradient =
              [](Backward& b, int) {
                return b.y.graph().Add(kSelfAttentionGradient, {b.x(0), b.dy},
                                       b.node.attributes);
              },
          .lower = [](const Node& node) -> Launcher {
            return [attention = AttentionOf(node)](const Call& call) {
              call.device.Launch(AttentionArgs{attention(call), call.out[0]});
            };
          }};
}

}  // namespace

const Op kPackTokens = {.name = "pack_tokens",
                        .inputs = {Op::kRows, Op::kRows},
                        .shapes = PackTokensShapes,
                        .gradient =
                            [](Backward& b, int input) {
                              return input == 0 ? UnpackTokens(b.dy) : Value();
                            },
                        .lower = LowerPackTokens<false>};

const Op kUnpackTokens = {.name = "unpack_tokens",
                          .inputs = {Op::kRows},
                          .shapes = UnpackTokensShapes,
                          .gradient =
                              [](Backward& b, int) {
                                const int lengths = b.x(0).packing().lengths;
                                return PackTokens(b.dy,
                                                  b.y.graph().value(lengths));
                              },
                          .lower = LowerPackTokens<true>};

const Op kSelfAttention = SelfAttentionOp("self_attention", 1);
const Op kDroppingSelfAttention = SelfAttentionOp("dropping_self_attention", 3);

Value PackTokens(Value x, Value lengths) {
  return x.graph().Add(kPackTokens, {x, lengths});
}

Value UnpackTokens(Value x) { return x.graph().Add(kUnpackTokens, {x}); }

Value SelfAttention(Value qkv, int64_t heads, float scale, double dropout,
                    std::string_view name) {
  if (dropout == 0)
    return qkv.graph().Add(kSelfAttention, {qkv}, {{heads}, scale});
  return qkv.graph().Add(kDroppingSelfAttention, {qkv},
                         {{heads, static_cast<uint32_t>(KeyOfName(name)),
                           static_cast<uint32_t>(dropout * 0x1p32)},
                          scale});
}

}  // namespace lockstep::graph
