// The matrix products.
#include <algorithm>
#include <utility>

#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

// The matrix in the last two axes of a value, or its transpose.
struct Matrix {
  Matrix(const Node& node, int input, int attribute)
      : transposed(node.attributes.integers[attribute] != 0),
        rows(node.inputs[input].size(transposed ? -1 : -2)),
        columns(node.inputs[input].size(transposed ? -2 : -1)) {}

  Operand At(const float* data) const {
    return transposed ? Operand::RowMajor(data, rows).Transposed()
                      : Operand::RowMajor(data, columns);
  }

  bool transposed;
  int64_t rows;
  int64_t columns;
};

Shapes MatMulShapes(const Node& node) {
  const Value x = node.inputs[0];
  const Matrix matrix(node, 1, 0);
  return ShapesIf(
      x.rank() > 0 && node.inputs[1].rank() == 2 && x.size(-1) == matrix.rows,
      "a matrix with a row for each position of the last axis",
      {WithLast(x.shape(), matrix.columns)});
}

Value AsMatrix(Value x) {
  return Reshape(x, {x.count() / x.size(-1), x.size(-1)});
}

Value MatMulGradient(Backward& b, int input) {
  const bool transposed = Matrix(b.node, 1, 0).transposed;
  if (input == 0) return MatMul(b.dy, b.x(1), !transposed);
  const Value left = transposed ? b.dy : b.x(0);
  const Value right = transposed ? b.x(0) : b.dy;
  return b.y.has_rows() ? WeightGradient(left, right)
                        : BatchMatMul(AsMatrix(left), AsMatrix(right), true);
}

Launcher LowerMatMul(const Node& node) {
  const Matrix matrix(node, 1, 0);
  const int64_t vectors = node.inputs[0].count() / matrix.rows;
  return [=](const Call& call) {
    call.device.Launch(
        MatMulArgs{.m = call.rows * vectors,
                   .n = matrix.columns,
                   .k = matrix.rows,
                   .a = Operand::RowMajor(call.in[0], matrix.rows),
                   .b = matrix.At(call.in[1]),
                   .bias = call.bias,
                   .activation = call.activation,
                   .activation_gradient = call.activation_gradient,
                   .out = call.out[0]});
  };
}

Shapes BatchMatMulShapes(const Node& node) {
  const Value a = node.inputs[0];
  const Value b = node.inputs[1];
  const Matrix left(node, 0, 0);
  const Matrix right(node, 1, 1);
  Shape shape = WithLast(a.shape(), right.columns);
  const bool fits =
      a.rank() >= 2 && a.rank() == b.rank() && a.has_rows() == b.has_rows() &&
      left.columns == right.rows &&
      std::equal(shape.begin(), shape.end() - 2, b.shape().begin());
  if (fits) shape.end()[-2] = left.rows;
  return ShapesIf(fits, "equal numbers of matrices whose inner sizes agree",
                  {shape});
}

Value BatchMatMulGradient(Backward& b, int input) {
  const bool left = Matrix(b.node, 0, 0).transposed;
  const bool right = Matrix(b.node, 1, 1).transposed;
  if (input == 0) {
    return left ? BatchMatMul(b.x(1), b.dy, right, true)
                : BatchMatMul(b.dy, b.x(1), false, !right);
  }
  return right ? BatchMatMul(b.dy, b.x(0), true, left)
               : BatchMatMul(b.x(0), b.dy, !left, false);
}

Launcher LowerBatchMatMul(const Node& node) {
  const Matrix a(node, 0, 0);
  const Matrix b(node, 1, 1);
  const int64_t batches = node.inputs[0].count() / (a.rows * a.columns);
  return [=](const Call& call) {
    call.device.Launch(BatchMatMulArgs{call.rows * batches,
                                       {.m = a.rows,
                                        .n = b.columns,
                                        .k = a.columns,
                                        .a = a.At(call.in[0]),
                                        .b = b.At(call.in[1]),
                                        .out = call.out[0]}});
  };
}

Shapes WeightGradientShapes(const Node& node) {
  const Value x = node.inputs[0];
  const Value dy = node.inputs[1];
  return ShapesIf(WithLast(x.shape(), 1) == WithLast(dy.shape(), 1),
                  "inputs that differ only on the last axis",
                  {{x.size(-1), dy.size(-1)}});
}

Launcher LowerWeightGradient(const Node& node) {
  const int64_t m = node.inputs[0].size(-1);
  const int64_t n = node.inputs[1].size(-1);
  const int64_t vectors = node.inputs[0].count() / m;
  return [=](const Call& call) {
    call.device.Launch(
        WeightGradientArgs{.m = m,
                           .n = n,
                           .a = Operand::RowMajor(call.in[0], m).Transposed(),
                           .b = call.in[1],
                           .terms_per_row = vectors,
                           .lanes = call.lanes,
                           .with_bias = call.with_bias,
                           .out = call.out[0]});
  };
}

}  // namespace

const Op kMatMul = {.name = "matmul",
                    .inputs = {Op::kAny, Op::kNoRows},
                    .integers = 1,
                    .shapes = MatMulShapes,
                    .gradient = MatMulGradient,
                    .lower = LowerMatMul,
                    .fuses_activation = true,
                    .fuses_activation_gradient = true};

const Op kBatchMatMul = {.name = "batch_matmul",
                         .inputs = {Op::kAny, Op::kAny},
                         .integers = 2,
                         .shapes = BatchMatMulShapes,
                         .gradient = BatchMatMulGradient,
                         .lower = LowerBatchMatMul};

const Op kWeightGradient = {.name = "weight_gradient",
                            .inputs = {Op::kRows, Op::kRows},
                            .scope = Scope::kLaneSum,
                            .shapes = WeightGradientShapes,
                            .lower = LowerWeightGradient,
                            .fuses_bias_gradient = true};

Value MatMul(Value x, Value matrix, bool transpose) {
  return x.graph().Add(kMatMul, {x, matrix}, {{transpose}});
}

Value BatchMatMul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return a.graph().Add(kBatchMatMul, {a, b}, {{transpose_a, transpose_b}});
}

Value WeightGradient(Value x, Value dy) {
  return AllReduce(x.graph().Add(kWeightGradient, {x, dy}));
}

}  // namespace lockstep::graph
