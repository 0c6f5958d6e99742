// The specification of each kernel: its arguments, and what it computes down to
// the order of its operations. Every Device must give exactly these bits, which
// is why a run's result does not depend on the hardware.
//
// Pointers are to device memory, arrays are dense and row-major unless said
// otherwise, and outputs overlap no input. The comments use two terms:
//
// - A "chain" is a dot product in a fixed order. It starts from +0 and takes in
//   its terms one by one, each with one fused multiply-add.
// - back(g) is the gradient g after the call's ActivationGradient.
//
// Functions such as Activate and PointLoss are in formulas-inl.h.
#pragma once

#include <cstdint>

#include "common/base/lanes.h"
#include "common/base/portable.h"

namespace lockstep {

// An activation whose derivative follows from its output alone, so that other
// kernels can apply it, or its gradient, as they write their results.
struct Activation {
  enum Kind { kLinear, kRelu, kLeakyRelu, kTanh, kSigmoid };
  Kind kind = kLinear;
  float negative_slope = 0;  // For kLeakyRelu. Never below zero.
};

// Carries a gradient back through the activation that produced `output`, which
// has the gradient's shape: g becomes ActivationDerivative(activation, output,
// g). The default lets the gradient through.
struct ActivationGradient {
  Activation activation;
  const float* output = nullptr;
};

// Maps an index to an offset. The index is read as three digits, (outer,
// middle, inner), each with its own stride. That describes a plain stride as
// well as the pixels or the window of a convolution.
struct Axis {
  int64_t outer_stride = 1;
  int middle_size = 1;
  int64_t middle_stride = 0;
  int inner_size = 1;
  int64_t inner_stride = 0;

  LOCKSTEP_PORTABLE int64_t Offset(int64_t index) const {
    const int64_t rest = index / inner_size;
    return rest / middle_size * outer_stride +
           rest % middle_size * middle_stride +
           index % inner_size * inner_stride;
  }
  LOCKSTEP_PORTABLE bool IsPlain() const {
    return middle_size == 1 && inner_size == 1;
  }
  LOCKSTEP_PORTABLE bool IsContiguous() const {
    return IsPlain() && outer_stride == 1;
  }
};

// A matrix with element (i, j) at data[rows.Offset(i) + columns.Offset(j)].
struct Operand {
  const float* data = nullptr;
  Axis rows;
  Axis columns;

  static Operand RowMajor(const float* data, int64_t width) {
    return {data, {.outer_stride = width}, {.outer_stride = 1}};
  }
  Operand Transposed() const { return {data, columns, rows}; }
};

// out(i, j) = back(Activate(chain over t of a(i, t) * b(t, j) + bias[j])).
// Without `bias` it adds +0, so terms that are zero may be skipped. A call has
// an `activation` or an `activation_gradient`, never both.
struct MatMulArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Operand a;  // [m, k]
  Operand b;  // [k, n]
  const float* bias = nullptr;
  Activation activation;
  ActivationGradient activation_gradient;
  float* out = nullptr;  // [m, n]
};

// The gradient of a kernel and its bias, summed over one subtree of lanes.
// Lane l owns the terms from layout.Start(l) * terms_per_row up to the next
// lane's. Each lane gives a chain of a(i, t) * b(t, j) over its terms; the
// lanes are added as a balanced binary tree, and +0 is added to the result.
// `with_bias` adds row m to `out`, computed as if a(m, t) were 1.
struct WeightGradientArgs {
  int64_t m = 0;
  int64_t n = 0;
  Operand a;                 // [m, terms]
  const float* b = nullptr;  // [terms, n]
  int64_t terms_per_row = 1;
  LaneLayout layout;
  LaneRange subtree;
  bool with_bias = true;
  float* out = nullptr;  // [m + with_bias, n]
};

struct Extent {
  int height = 1;
  int width = 1;

  LOCKSTEP_PORTABLE int64_t area() const { return int64_t{height} * width; }
  bool operator==(const Extent&) const = default;
};

// Copies pixel (y, x) of each image to offset + (y, x) * spacing in a larger
// one, which is +0 everywhere else. Every pixel must land inside.
struct PadArgs {
  int64_t images = 0;
  int channels = 1;
  Extent input;
  Extent output;
  Extent offset = {0, 0};
  Extent spacing = {1, 1};
  const float* x = nullptr;  // [images, input, channels]
  float* y = nullptr;        // [images, output, channels]
};

// The window of output pixel p starts at input pixel p * stride - padding.
struct WindowGeometry {
  Extent input;
  Extent output;
  Extent window;
  Extent stride;
  Extent padding = {0, 0};
};

// Windows are cut to the image and read row by row. The maximum folds them
// with Larger, from the first pixel; the average adds them up from +0 and
// divides by their count.
struct Pooling {
  enum Kind { kMax, kAverage };
  Kind kind = kMax;
  int64_t images = 0;
  int channels = 1;
  WindowGeometry geometry;
};

// A pixel's gradient adds up from +0 what each window that covers it hands
// back, in the windows' order, and then goes through back(). A maximum hands dy
// to the first pixel that equals y; an average hands dy / count to each.
struct PoolBackwardArgs {
  Pooling pooling;
  const float* x = nullptr;
  const float* y = nullptr;
  const float* dy = nullptr;
  ActivationGradient activation_gradient;
  float* dx = nullptr;
};

// y = back(x * scale) where DropoutBits(row key, salt, column) >= threshold,
// and back(+0) elsewhere. The same call carries a gradient back.
struct DropoutArgs {
  int64_t rows = 0;
  int64_t width = 0;
  const uint64_t* row_keys = nullptr;
  uint32_t salt = 0;
  uint32_t threshold = 0;
  float scale = 1;
  const float* x = nullptr;
  ActivationGradient activation_gradient;
  float* y = nullptr;
};

struct Loss {
  enum Kind {
    kCrossEntropy,
    kBinaryCrossEntropy,
    kSquaredError,
    kAbsoluteError,
    kHuber
  };
  Kind kind = kSquaredError;
  float delta = 1;  // For kHuber.
};

// Each row has one label. kCrossEntropy takes `width` logits and the index of a
// class: with s the sum that Softmax divides by, the loss is
// Log(s) - (x[label] - max) and its slope Softmax(x) - onehot. The other kinds
// take one output and follow PointLoss. gradients = back(slope * s), where s is
// `scale`, or scale * weights[row]. The losses are not weighted.
struct LossArgs {
  Loss loss;
  int64_t rows = 0;
  int64_t width = 1;
  const float* outputs = nullptr;  // [rows, width]
  const float* labels = nullptr;   // [rows]
  float scale = 1;
  ActivationGradient activation_gradient;
  float* losses = nullptr;         // [rows]
  float* gradients = nullptr;      // [rows, width], or null for none.
  const float* weights = nullptr;  // [rows], or null for none.

  LOCKSTEP_PORTABLE float ScaleOf(int64_t row) const {
    return weights == nullptr ? scale : scale * weights[row];
  }
};

// One optimizer step, as UpdateWeight defines it.
struct UpdateRule {
  enum Kind { kSgd, kMomentum, kNesterov, kAdam, kAdadelta, kRmsprop };
  Kind kind = kSgd;
  float rate = 0;          // Adam's includes the bias correction.
  float momentum = 0;      // For kMomentum, kNesterov and kRmsprop.
  float first_share = 0;   // 1 - beta_1, or 1 - rho.
  float second_share = 0;  // 1 - beta_2, or 1 - rho.
  float epsilon = 0;

  // How many numbers the rule keeps for each weight.
  LOCKSTEP_PORTABLE int slots() const {
    if (kind == kSgd) return 0;
    return kind == kMomentum || kind == kNesterov ? 1 : 2;
  }
};

struct UpdateArgs {
  UpdateRule rule;
  int64_t count = 0;
  const float* gradients = nullptr;
  float* weights = nullptr;
  float* slots = nullptr;  // [rule.slots(), count]
};

// What an LSTM's forward pass leaves for its backward pass.
struct LstmTape {
  int64_t rows = 0;
  int steps = 0;
  int inputs = 0;
  int units = 0;
  bool sequences = false;  // Whether y holds every step, or only the last.
  // [inputs + units + 1, 4 * units]: the kernel, the recurrent kernel and the
  // bias, with the gates in the order i, f, c, o.
  const float* weights = nullptr;
  float* joined = nullptr;  // [rows, steps, inputs + units]: x[t], h[t - 1].
  float* gates = nullptr;   // [rows, steps, 4 * units], after activation.
  float* cells = nullptr;   // [rows, steps, units]
};

// From h = c = +0, each step takes the MatMul of `joined` and the weights,
// with the bias, and applies LstmCell.
struct LstmForwardArgs {
  LstmTape tape;
  const float* x = nullptr;  // [rows, steps, inputs]
  float* y = nullptr;        // [rows, steps or 1, units]
};

// From the last step to the first, LstmCellBackward replaces tape.gates by the
// gradients of their inputs. Its dh is r + dy, where r is the MatMul of the
// next step's gate gradients and the transposed recurrent kernel; r and dc
// start at +0, and dy is +0 for steps that y leaves out.
struct LstmBackwardArgs {
  LstmTape tape;
  const float* dy = nullptr;
  float* carry = nullptr;  // Scratch: [rows, 2 * units].
};

}  // namespace lockstep
