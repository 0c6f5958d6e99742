// The ops that move elements or number them, and compute nothing.
#include <algorithm>
#include <numeric>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/graph/strides.h"

namespace lockstep::graph {
namespace {

// The part of the array `whole` that has these sizes and strides.
std::optional<StridedIndex> IndexIn(const Type& whole, const Shape& sizes,
                                    const Shape& strides) {
  return IndexOf(sizes, strides,
                 whole.has_rows() ? std::optional(ElementCount(whole.shape))
                                  : std::nullopt);
}

// Evenly spaced positions along one axis of an array.
struct Span {
  int64_t axis;
  int64_t start;
  int64_t count;
  int64_t step;

  static Span Of(const Node& node) {
    const std::vector<int64_t>& integers = node.attributes.integers;
    return {integers[0], integers[1], integers[2], integers[3]};
  }

  int64_t Offset(const Shape& whole) const {
    return start * StridesOf(whole)[axis];
  }

  // Copies them out of the array or, with `scatter`, into it.
  auto Copier(const Type& whole, bool scatter) const {
    Shape sizes = whole.shape;
    Shape strides = StridesOf(sizes);
    sizes[axis] = count;
    strides[axis] *= step;
    return [scatter, size = ElementCount(sizes), offset = Offset(whole.shape),
            index = *IndexIn(whole, sizes, strides)](
               const Call& call, const float* from, float* to) {
      call.device.Launch(CopyArgs{call.rows * size, index, scatter,
                                  from + (scatter ? 0 : offset),
                                  to + (scatter ? offset : 0)});
    };
  }
};

// Whether each position on `axis` is one unbroken run in memory.
bool IsOutermost(Value x, int64_t axis) {
  return !x.has_rows() &&
         ElementCount({x.shape().begin(), x.shape().begin() + axis}) == 1;
}

std::optional<StridedIndex> TransposedIndex(const Node& node, Shape& sizes) {
  const Value x = node.inputs[0];
  const Shape old_strides = StridesOf(x.shape());
  Shape strides;
  for (const int64_t axis : node.attributes.integers) {
    sizes.push_back(x.shape()[axis]);
    strides.push_back(old_strides[axis]);
  }
  return IndexIn(x.type(), sizes, strides);
}

Shapes TransposeShapes(const Node& node) {
  Shape axes(node.inputs[0].rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(axes, node.attributes.integers))
    return BadInput("needs each axis once");
  Shape sizes;
  const bool fits = TransposedIndex(node, sizes).has_value();
  return ShapesIf(fits, "to move fewer separate axes", {sizes});
}

Value TransposeGradient(Backward& b, int /*input*/) {
  const std::vector<int64_t>& axes = b.node.attributes.integers;
  std::vector<int64_t> back(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) back[axes[i]] = i;
  return Transpose(b.dy, back);
}

Launcher LowerTranspose(const Node& node) {
  Shape sizes;
  return [index = *TransposedIndex(node, sizes),
          size = node.inputs[0].count()](const Call& call) {
    call.device.Launch(
        CopyArgs{call.rows * size, index, false, call.in[0], call.out[0]});
  };
}

Shapes SliceShapes(const Node& node) {
  const auto [axis, start, count, step] = Span::Of(node);
  Shape shape = node.inputs[0].shape();
  if (axis < 0 || axis >= std::ssize(shape))
    return BadInput("has no axis %d", axis);
  const int64_t size = std::exchange(shape[axis], count);
  const auto inside = [&](int64_t at) { return at >= 0 && at < size; };
  return ShapesIf(step != 0 && inside(start) && inside(count - 1) &&
                      inside(start + (count - 1) * step),
                  "positions inside its axis", {shape});
}

Launcher LowerSlice(const Node& node) {
  return [copy = Span::Of(node).Copier(node.inputs[0].type(), false)](
             const Call& call) { copy(call, call.in[0], call.out[0]); };
}

// Puts the node's input at these positions of its result, among zeros.
Launcher LowerAmongZeros(const Node& node, const Span& span) {
  const Value whole = node.outputs[0];
  const bool has_gaps = whole.count() > node.inputs[0].count();
  return [has_gaps, size = whole.count(),
          copy = span.Copier(whole.type(), true)](const Call& call) {
    if (has_gaps) {
      call.device.Launch(MapArgs{.count = call.rows * size,
                                 .input_count = 1,
                                 .instruction_count = 1,
                                 .instructions = {{.out = call.out[0]}}});
    }
    copy(call, call.in[0], call.out[0]);
  };
}

// Puts its input where a slice took it from. Its integers are the slice's, and
// then the size of the whole axis.
const Op kSliceGradient = {
    .name = "slice_gradient",
    .inputs = {Op::kAny},
    .integers = 5,
    .shapes = [](const Node& node) -> Shapes {
      Shape shape = node.inputs[0].shape();
      shape[Span::Of(node).axis] = node.attributes.integers[4];
      return std::vector<Shape>{shape};
    },
    .lower =
        [](const Node& node) { return LowerAmongZeros(node, Span::Of(node)); }};

Shapes PadShapes(const Node& node) {
  const int64_t axis = node.attributes.integers[0];
  const int64_t before = node.attributes.integers[1];
  const int64_t after = node.attributes.integers[2];
  Shape shape = node.inputs[0].shape();
  if (axis < 0 || axis >= std::ssize(shape))
    return BadInput("has no axis %d", axis);
  shape[axis] += before + after;
  return ShapesIf(before >= 0 && after >= 0, "paddings of at least 0", {shape});
}

// Where a pad's input lies in its result.
Span UnpaddedSpan(const Node& node) {
  const int64_t axis = node.attributes.integers[0];
  return {axis, node.attributes.integers[1], node.inputs[0].shape()[axis], 1};
}

Shapes ConcatShapes(const Node& node) {
  const int64_t axis = node.attributes.integers[0];
  const Value first = node.inputs[0];
  if (axis < 0 || axis >= first.rank()) return BadInput("has no axis %d", axis);
  Shape shape = first.shape();
  int64_t total = 0;
  for (const Value part : node.inputs) {
    shape[axis] = part.size(static_cast<int>(axis));
    total += shape[axis];
    if (part.shape() != shape || part.has_rows() != first.has_rows())
      return BadInput("needs inputs that differ only on axis %d", axis);
  }
  shape[axis] = total;
  return std::vector<Shape>{shape};
}

Value ConcatGradient(Backward& b, int input) {
  const auto axis = static_cast<int>(b.node.attributes.integers[0]);
  int64_t start = 0;
  for (int i = 0; i < input; ++i) start += b.x(i).size(axis);
  return Slice(b.dy, axis, start, b.x(input).size(axis));
}

Launcher LowerConcat(const Node& node) {
  Span span = {.axis = node.attributes.integers[0], .step = 1};
  std::vector<decltype(span.Copier({}, true))> copies;
  for (const Value part : node.inputs) {
    span.start += std::exchange(span.count, part.shape()[span.axis]);
    copies.push_back(span.Copier(node.outputs[0].type(), true));
  }
  return [copies](const Call& call) {
    for (size_t i = 0; i < copies.size(); ++i)
      copies[i](call, call.in[i], call.out[0]);
  };
}

}  // namespace

const Op kReshape = {
    .name = "reshape",
    .inputs = {Op::kAny},
    .integers = Op::kAnyNumber,
    .shapes =
        [](const Node& node) {
          const Shape& shape = node.attributes.integers;
          return ShapesIf(
              std::ranges::all_of(shape, [](int64_t n) { return n > 0; }) &&
                  ElementCount(shape) == node.inputs[0].count(),
              "a shape with as many elements", {shape});
        },
    .gradient = [](Backward& b, int) { return Reshape(b.dy, b.x(0).shape()); },
    .lower = [](const Node& node) -> Launcher {
      return [size = node.inputs[0].count()](const Call& call) {
        call.device.Launch(CopyArgs{
            .count = call.rows * size, .from = call.in[0], .to = call.out[0]});
      };
    },
    .view = [](const Node&) -> std::optional<int64_t> { return 0; }};

const Op kTranspose = {.name = "transpose",
                       .inputs = {Op::kAny},
                       .integers = Op::kAnyNumber,
                       .shapes = TransposeShapes,
                       .gradient = TransposeGradient,
                       .lower = LowerTranspose};

const Op kSlice = {
    .name = "slice",
    .inputs = {Op::kAny},
    .integers = 4,
    .shapes = SliceShapes,
    .gradient =
        [](Backward& b, int) {
          Attributes attributes = b.node.attributes;
          attributes.integers.push_back(b.x(0).shape()[Span::Of(b.node).axis]);
          return b.dy.graph().Add(kSliceGradient, {b.dy}, attributes);
        },
    .lower = LowerSlice,
    .view = [](const Node& node) -> std::optional<int64_t> {
      const Span span = Span::Of(node);
      if (span.step != 1 || !IsOutermost(node.inputs[0], span.axis))
        return std::nullopt;
      return span.Offset(node.inputs[0].shape());
    }};

const Op kConcat = {
    .name = "concat",
    .variadic = true,
    .integers = 1,
    .shapes = ConcatShapes,
    .gradient = ConcatGradient,
    .lower = LowerConcat,
    .view = [](const Node& node) -> std::optional<int64_t> {
      if (!IsOutermost(node.outputs[0], node.attributes.integers[0]))
        return std::nullopt;
      return 0;
    }};

const Op kPad = {.name = "pad",
                 .inputs = {Op::kAny},
                 .integers = 3,
                 .shapes = PadShapes,
                 .gradient =
                     [](Backward& b, int) {
                       const Span span = UnpaddedSpan(b.node);
                       return Slice(b.dy, static_cast<int>(span.axis),
                                    span.start, span.count);
                     },
                 .lower =
                     [](const Node& node) {
                       return LowerAmongZeros(node, UnpaddedSpan(node));
                     }};

const Op kRange = {
    .name = "range",
    .integers = 1,
    .shapes =
        [](const Node& node) {
          const int64_t count = node.attributes.integers[0];
          return ShapesIf(count > 0 && count <= RangeArgs::kMaxCount,
                          "a count from 1 to 16777216", {Shape{count}});
        },
    .lower = [](const Node& node) -> Launcher {
      return [count = node.outputs[0].count()](const Call& call) {
        call.device.Launch(RangeArgs{count, call.out[0]});
      };
    }};

Value Range(Graph& graph, int64_t count) {
  return graph.Add(kRange, {}, {{count}});
}

Value Reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : x.graph().Add(kReshape, {x}, {shape});
}

Value Transpose(Value x, const std::vector<int64_t>& axes) {
  return x.graph().Add(kTranspose, {x}, {axes});
}

Value Slice(Value x, int axis, int64_t start, int64_t count, int64_t step) {
  return x.graph().Add(
      kSlice, {x}, {{axis < 0 ? axis + x.rank() : axis, start, count, step}});
}

Value Reverse(Value x, int axis) {
  return Slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Value Concat(const std::vector<Value>& parts, int axis) {
  const Value first = parts.at(0);
  return first.graph().Add(kConcat, parts,
                           {{axis < 0 ? axis + first.rank() : axis}});
}

Value Pad(Value x, int axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return x;
  return x.graph().Add(kPad, {x},
                       {{axis < 0 ? axis + x.rank() : axis, before, after}});
}

}  // namespace lockstep::graph
