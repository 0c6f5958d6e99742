// The ops that pick rows of a matrix by their ids.
#include <algorithm>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

// Its inputs are the ids and dy, and its integer the table's entries.
const Op kGatherGradient = {
    .name = "gather_gradient",
    .inputs = {Op::kRows, Op::kRows},
    .integers = 1,
    .scope = Scope::kLaneSum,
    .shapes = [](const Node& node) -> Shapes {
      return std::vector<Shape>{
          {node.attributes.integers[0], node.inputs[1].size(-1)}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [ids = node.inputs[0].count(),
              table = node.outputs[0].shape()](const Call& call) {
        call.device.Launch(GatherBackwardArgs{.ids_per_row = ids,
                                              .entries = table[0],
                                              .width = table[1],
                                              .ids = call.in[0],
                                              .dy = call.in[1],
                                              .lanes = call.lanes,
                                              .out = call.out[0]});
      };
    },
    .takes_any_size = true};

Shapes GatherShapes(const Node& node) {
  Shape shape = node.inputs[1].shape();
  shape.push_back(node.inputs[0].size(1));
  if (node.inputs[0].size(0) > kMaxTableRows)
    return BadInput("needs a table of at most %s rows", Grouped(kMaxTableRows));
  return ShapesIf(node.inputs[0].rank() == 2, "a table with two axes", {shape});
}

Value GatherGradient(Backward& b, int input) {
  if (input == 1) return {};
  return AllReduce(
      b.y.graph().Add(kGatherGradient, {b.x(1), b.dy}, {{b.x(0).size(0)}}));
}

Launcher LowerGather(const Node& node) {
  return [ids = node.inputs[1].count(),
          table = node.inputs[0].shape()](const Call& call) {
    call.device.Launch(GatherArgs{call.rows * ids, table[0], table[1],
                                  call.in[0], call.in[1], call.out[0]});
  };
}

struct PackedRow {
  explicit PackedRow(const Node& node) {
    const std::vector<int64_t>& integers = node.attributes.integers;
    for (size_t i = 0; i + 1 < integers.size(); i += 2) {
      segments.push_back({integers[i], integers[i + 1]});
      packed_width += segments.back().packed_width();
      width += integers[i] + integers[i + 1];
    }
  }

  std::vector<PackedSegment> segments;
  int64_t packed_width = 0;
  int64_t width = 0;
};

// Each segment has its own rows of the kernel, and the bias follows the last.
Launcher LowerPackedGradient(const Node& node) {
  return
      [row = PackedRow(node), n = node.inputs[1].size(-1)](const Call& call) {
        const float* x = call.in[0];
        float* out = call.out[0];
        const auto plain = [&](int64_t count, bool with_bias) {
          call.device.Launch(WeightGradientArgs{
              .m = count,
              .n = n,
              .a = Operand::RowMajor(x, row.packed_width).Transposed(),
              .b = call.in[1],
              .lanes = call.lanes,
              .with_bias = with_bias,
              .out = out});
          x += count;
          out += count * n;
        };
        for (const PackedSegment& segment : row.segments) {
          if (segment.plain > 0) plain(segment.plain, /*with_bias=*/false);
          if (segment.one_hot == 0) continue;
          call.device.Launch(GatherBackwardArgs{.entries = segment.one_hot,
                                                .width = n,
                                                .ids = x++,
                                                .id_stride = row.packed_width,
                                                .otherwise = -1,
                                                .dy = call.in[1],
                                                .lanes = call.lanes,
                                                .out = out});
          out += segment.one_hot * n;
        }
        if (call.with_bias) plain(0, /*with_bias=*/true);
      };
}

const Op kPackedWeightGradient = {
    .name = "packed_weight_gradient",
    .inputs = {Op::kRows, Op::kRows},
    .integers = Op::kAnyNumber,
    .scope = Scope::kLaneSum,
    .shapes = [](const Node& node) -> Shapes {
      return std::vector<Shape>{
          {PackedRow(node).width, node.inputs[1].size(-1)}};
    },
    .lower = LowerPackedGradient,
    .fuses_bias_gradient = true};

Shapes PackedMatMulShapes(const Node& node) {
  const PackedRow row(node);
  const Value matrix = node.inputs[1];
  return ShapesIf(std::ranges::all_of(node.attributes.integers,
                                      [](int64_t n) { return n >= 0; }) &&
                      node.inputs[0].shape() == Shape{row.packed_width} &&
                      matrix.shape() == Shape{row.width, matrix.size(1)},
                  "rows and a matrix that fit its segments",
                  {{matrix.size(1)}});
}

Value PackedMatMulGradient(Backward& b, int input) {
  if (input == 0) return {};
  return AllReduce(b.y.graph().Add(kPackedWeightGradient, {b.x(0), b.dy},
                                   b.node.attributes));
}

Launcher LowerPackedMatMul(const Node& node) {
  return [row = PackedRow(node), n = node.inputs[1].size(1)](const Call& call) {
    PackedMatMulArgs args = {.rows = call.rows,
                             .packed_width = row.packed_width,
                             .n = n,
                             .x = call.in[0],
                             .kernel = call.in[1],
                             .out = call.out[0]};
    for (const PackedSegment& segment : row.segments) {
      if (args.segment_count == PackedMatMulArgs::kMaxSegments) {
        call.device.Launch(args);
        for (const PackedSegment& done : args.segments) {
          args.x += done.packed_width();
          args.kernel += (done.plain + done.one_hot) * n;
        }
        args.segment_count = 0;
        args.carry = true;
      }
      args.segments[args.segment_count++] = segment;
    }
    args.bias = call.bias;
    args.activation = call.activation;
    call.device.Launch(args);
  };
}

}  // namespace

const Op kGather = {.name = "gather",
                    .inputs = {Op::kNoRows, Op::kRows},
                    .shapes = GatherShapes,
                    .gradient = GatherGradient,
                    .lower = LowerGather,
                    .takes_any_size = true};

const Op kPackedMatMul = {.name = "packed_matmul",
                          .inputs = {Op::kRows, Op::kNoRows},
                          .integers = Op::kAnyNumber,
                          .shapes = PackedMatMulShapes,
                          .gradient = PackedMatMulGradient,
                          .lower = LowerPackedMatMul,
                          .fuses_activation = true};

Value Gather(Value table, Value ids) {
  return ids.graph().Add(kGather, {table, ids});
}

Value PackedMatMul(Value packed, absl::Span<const PackedSegment> segments,
                   Value matrix) {
  Attributes attributes;
  for (const PackedSegment& segment : segments) {
    attributes.integers.push_back(segment.plain);
    attributes.integers.push_back(segment.one_hot);
  }
  return packed.graph().Add(kPackedMatMul, {packed, matrix}, attributes);
}

}  // namespace lockstep::graph
