// The functions that add nodes to a graph, and the ops behind them. Shapes and
// axes leave out the rows. A mistake goes to Graph::status().
//
// Each op's comment gives its attributes, which model files store. So an op
// that op_table.h lists must keep its name and its meaning.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/base/packed_row.h"
#include "common/graph/graph.h"
#include "common/kernels/formulas/functions.h"
#include "common/kernels/portable/images.h"

namespace lockstep::graph {

extern const Op kInput;
extern const Op kConstant;  // A scalar: its number.
Value Constant(Graph& graph, float number);

// 0, 1, ... without rows: [count]. Floats are exact up to a count of 2^24.
extern const Op kRange;  // count
Value Range(Graph& graph, int64_t count);

// An operand of an elementwise op: a value, or a number for a constant. At
// least one operand of each call must be a value.
struct Term {
  Term(Value value) : value(value) {}  // NOLINT(google-explicit-constructor)
  Term(double number)                  // NOLINT(google-explicit-constructor)
      : number(static_cast<float>(number)) {}

  Value value;
  float number = 0;
};

// Each Function is an op, whose number is the function's parameter. Operands
// are broadcast as in NumPy, and one without rows is the same for every row.
const Op& ElementwiseOp(Function function);
Value operator+(Term a, Term b);
Value operator-(Term a, Term b);
Value operator*(Term a, Term b);
Value operator/(Term a, Term b);
Value operator-(Value x);
Value Fma(Term a, Term b, Term c);
// On a tie, the gradient goes to `a`.
Value Max(Term a, Term b);
Value Min(Term a, Term b);
// A mask holds 1 for true and 0 for false.
Value Less(Term a, Term b);
Value Equal(Term a, Term b);
Value Select(Value mask, Term yes, Term no);
Value Abs(Value x);
Value Sqrt(Value x);
// Zero in place of values that would soon be denormal, and so slow.
Value FlushTiny(Value x);
Value Exp(Value x);
Value Log(Value x);
Value Erf(Value x);
Value Softplus(Value x);
Value Pow(Term base, Term exponent);
Value Sin(Value x);
Value Cos(Value x);
Value Relu(Value x);
// The slope must not be negative.
Value LeakyRelu(Value x, float negative_slope);
Value Tanh(Value x);
Value Sigmoid(Value x);

extern const Op kBroadcast;        // The new shape.
extern const Op kBroadcastToRows;  // The same, for an input without rows.
Value Broadcast(Value x, const Type& type);

extern const Op kReshape;    // The new shape.
extern const Op kTranspose;  // For each new axis, the old one.
extern const Op kSlice;      // axis, start, count, step
extern const Op kConcat;     // axis
extern const Op kPad;        // axis, before, after
Value Reshape(Value x, const Shape& shape);
Value Transpose(Value x, const std::vector<int64_t>& axes);
// Takes `count` positions, `step` apart. A step may be negative.
Value Slice(Value x, int axis, int64_t start, int64_t count, int64_t step = 1);
Value Reverse(Value x, int axis);
Value Concat(const std::vector<Value>& parts, int axis);
// Adds zeros at both ends of an axis.
Value Pad(Value x, int axis, int64_t before, int64_t after);

// These reduce the axes [first, end), which stay with the size 1.
extern const Op kReduceSum;   // first, end
extern const Op kReduceNorm;  // first, end
extern const Op kReduceMax;   // first, end
Value ReduceSum(Value x, int first, int end);
// The root of the sum of squares, which overflows only if that root does.
Value ReduceNorm(Value x, int first, int end);
// Equal maxima share the gradient.
Value ReduceMax(Value x, int first, int end);

// (x - mean) / sqrt(variance + epsilon), along the last axis.
extern const Op kNormalize;  // Its number is epsilon.
Value Normalize(Value x, float epsilon);

// Multiplies the last axis of x by a matrix without rows, or by its transpose.
extern const Op kMatMul;  // transpose
Value MatMul(Value x, Value matrix, bool transpose = false);
// Multiplies the matrices in the last two axes. Both have rows, or neither, and
// their other axes are equal.
extern const Op kBatchMatMul;  // transpose_a, transpose_b
Value BatchMatMul(Value a, Value b, bool transpose_a = false,
                  bool transpose_b = false);
// A MatMul of the rows that `packed` stands for, with the same bits.
extern const Op kPackedMatMul;  // plain, one_hot of each segment
Value PackedMatMul(Value packed, absl::Span<const PackedSegment> segments,
                   Value matrix);

// Replaces each id by its row of a table without rows. An id that is outside
// the table counts as 0.
extern const Op kGather;
Value Gather(Value table, Value ids);

// Images are [height, width, channels]. The integers are the height and width
// of the window, the strides, the padding at the top and left, and the output.
extern const Op kMaxPool;
extern const Op kAveragePool;
extern const Op kConvolution;  // Then those of the dilation.
// A convolution's, and then the shape of that convolution's images.
extern const Op kTransposedConvolution;
WindowGeometry GeometryOf(const Node& node);
// A kernel is [height, width, channels / groups, filters]. Each group of
// neighbouring channels feeds its own share of the filters, so a convolution
// is depthwise if the kernel's third size is 1.
Value Convolution(Value x, Value kernel, const WindowGeometry& geometry);
// What the convolution with this kernel and geometry hands back to its images
// when its result has the gradient x. So it turns geometry.output into
// geometry.input, and the filters into channels.
Value TransposedConvolution(Value x, Value kernel,
                            const WindowGeometry& geometry, int64_t groups = 1);
// Padding never wins a maximum, and does not count towards an average.
Value Pool(Value x, Pooling::Kind kind, const WindowGeometry& geometry);

// Along the last axis.
extern const Op kSoftmax;
Value Softmax(Value x);
// Packs the first `lengths` steps of x, [steps, ...], into a value of the shape
// [...] for each token. `lengths` has one whole number for each row, which
// counts as 0 if it is above the number of steps.
extern const Op kPackTokens;
Value PackTokens(Value x, Value lengths);
// The way back, with zeros for the padding.
extern const Op kUnpackTokens;
Value UnpackTokens(Value x);

// Self-attention among the packed tokens of each row. A token has its query,
// its key and its value side by side, each with a part for every head, and gets
// a third as many values.
extern const Op kSelfAttention;  // heads; its number scales the scores.
// Then the salt and the threshold with which it drops shares.
extern const Op kDroppingSelfAttention;
// `dropout` and `name` are as in Dropout().
Value SelfAttention(Value qkv, int64_t heads, float scale, double dropout = 0,
                    std::string_view name = "");

// The loss of logits [..., classes] against the index of a class, [..., 1].
extern const Op kCrossEntropy;
Value CrossEntropy(Value logits, Value labels);

// Both take [steps, inputs], and give [steps, units] with `sequences`, and else
// the last step's [units]. The weights and the gates' order are Keras's.
//
// A mask is [steps], with rows. A step where it is 0 keeps the state, and so
// repeats the output before it, or gives zeros if there is none.
extern const Op kLstm;  // sequences
extern const Op kGru;   // sequences
// The same, with the mask as a last input.
extern const Op kMaskedLstm;
extern const Op kMaskedGru;
// `weights` are the kernel, the recurrent kernel and the bias, one below the
// other: [inputs + units + 1, 4 * units].
Value Lstm(Value x, Value weights, bool sequences, Value mask = {});
// `bias` is [2, 3 * units], for the input and then for the recurrent product.
Value Gru(Value x, Value kernel, Value recurrent_kernel, Value bias,
          bool sequences, Value mask = {});

// Zeroes a share `rate` (below 1) of the values, and scales up the rest. Which
// ones follows from the row's key and from `name`.
extern const Op kDropout;  // salt, threshold; its number is the scale.
Value Dropout(Value x, double rate, std::string_view name);

// Random numbers between 0 and 1 for each row, which follow from its key and
// from `name`.
extern const Op kUniform;  // salt, and then the shape
Value Uniform(Graph& graph, const Shape& shape, std::string_view name);

// A choice that must be made before the graph is compiled, by copying the graph
// with one of the two in this node's place.
extern const Op kIfTraining;
Value IfTraining(Value in_training, Value otherwise);

// The same value, which counts as a constant in a backward pass.
extern const Op kStopGradient;
Value StopGradient(Value x);

// Gives each row the sum over the rows of its lane.
extern const Op kLaneTotal;
Value LaneTotal(Value x);
// The cross-entropy [1] with which each row's query picks the row's candidate
// among those of its lane. A logit is the dot of the two vectors, less the
// candidate's `offset` [1]. Other candidates with the `identity` of the row's
// own are left out. No lane may have more than `lane_rows` rows.
extern const Op kInBatchSoftmax;  // lane_rows
Value InBatchSoftmax(Value query, Value candidate, Value offset, Value identity,
                     int64_t lane_rows);
// The sum over all rows of the batch, and over the first `axes` axes.
extern const Op kLaneSum;  // axes
Value SumOverBatch(Value x, int axes = 0);
// Turns each worker's lane sum into the total.
extern const Op kAllReduce;
Value AllReduce(Value lane_sum);
// The sum over the batch of the outer products of the last axes of x and dy.
extern const Op kWeightGradient;
Value WeightGradient(Value x, Value dy);

}  // namespace lockstep::graph
