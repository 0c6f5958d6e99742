// C++ leaves the order of a call's arguments open, so no call here has two that
// draw numbers or add random nodes. A seed then means one graph everywhere.
#include "tests/graph/random_model.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "common/nn/batch_norm.h"
#include "tests/graph/op_cases.h"

namespace lockstep::graph::test {
namespace {

class RandomModel {
 public:
  RandomModel(Example& example, bool training)
      : e_(example), draws_(example.draws), training_(training) {}

  std::vector<Value> Build() {
    for (int i = draws_.Between(1, 2); i > 0; --i) Keep(e_.Rows(AnyShape()));
    Keep(e_.Weights(AnyShape()));
    // The other models can go in chunks.
    const bool has_statistics = training_ && draws_.OneIn(3);
    for (int i = draws_.Between(3, 14); i > 0; --i) {
      Value x = Pick(/*rows=*/!draws_.OneIn(5));
      if (x.count() > 40 || x.rank() == 0) x = Fit(x, AnyShape());
      if (has_statistics && x.has_rows() && draws_.OneIn(2))
        x = Keep(WithStatistics(x));
      Keep(x.has_rows() && draws_.OneIn(3) ? RowLayer(x) : Layer(x));
    }
    return pool_;
  }

 private:
  int Size() { return draws_.Between(1, 4); }
  Shape AnyShape() {
    Shape shape(draws_.Between(1, 3));
    for (int64_t& size : shape) size = Size();
    return shape;
  }

  Value Keep(Value value) { return pool_.emplace_back(value); }

  // The newest is the likeliest, which makes graphs deep.
  Value Pick(bool rows) {
    std::vector<Value> choices;
    for (const Value value : pool_) {
      if (value.has_rows() == rows) choices.push_back(value);
    }
    return draws_.OneIn(2) ? choices.back() : draws_.From(choices);
  }

  // Repeats and cuts `x` until it has this shape.
  Value Fit(Value x, const Shape& shape) {
    const int64_t count = ElementCount(shape);
    if (x.count() == count) return Reshape(x, shape);
    x = Reshape(x, {x.count()});
    if (x.count() < count)
      x = Concat(std::vector((count + x.count() - 1) / x.count(), x), 0);
    return Reshape(Slice(x, 0, draws_.Between(0, x.count() - count), count),
                   shape);
  }

  // A value without rows: a new weight, a shared one or an expression.
  Value Parameter(const Shape& shape) {
    for (const Value value : pool_) {
      if (!value.has_rows() && value.shape() == shape && !draws_.OneIn(3))
        return value;
    }
    switch (draws_.Between(0, 7)) {
      case 0:
        return Fit(Pick(/*rows=*/false), shape);
      case 1:
        return Keep(Unary(Parameter(shape)));
      case 2:
        return Keep(Fit(Layer(Keep(e_.Weights(AnyShape()))), shape));
      default:
        return Keep(e_.Weights(shape));
    }
  }

  Value Operand(const Shape& shape, bool rows) {
    if (!rows) return Parameter(shape);
    if (draws_.OneIn(6))
      return Broadcast(Parameter(shape), {shape, Scope::kRow});
    for (const Value value : std::views::reverse(pool_)) {
      if (value.has_rows() && value.shape() == shape && draws_.OneIn(2))
        return value;
    }
    return Fit(Pick(/*rows=*/true), shape);
  }

  // A value that can be broadcast to `x`.
  Value Partner(Value x) {
    Shape shape = x.shape();
    if (draws_.OneIn(2)) {
      shape.erase(shape.begin(), shape.begin() + draws_.Between(0, x.rank()));
      for (int64_t& size : shape) size = draws_.OneIn(3) ? 1 : size;
    }
    return Operand(shape, x.has_rows() && draws_.OneIn(2));
  }

  Value Activated(Value x) {
    const auto leaky = [](Value y) { return LeakyRelu(y, 0.25F); };
    return draws_.From<Value (*)(Value)>({Relu, leaky, Tanh, Sigmoid})(x);
  }

  // What follows a product, in the forms that fusion looks for and in some that
  // it must leave alone.
  Value BiasAndActivation(Value y) {
    if (draws_.OneIn(6)) Keep(y);
    if (draws_.OneIn(6)) y = Reshape(y, {y.count()});
    if (!draws_.OneIn(4)) {
      const Value bias = draws_.OneIn(6) ? Partner(y) : Parameter({y.size(-1)});
      y = draws_.OneIn(4) ? bias + y : y + bias;
    }
    if (draws_.OneIn(6)) Keep(y);
    return draws_.OneIn(4) ? y : Activated(y);
  }

  // Each function gets arguments at which it is well conditioned.
  Value Unary(Value x) {
    if (draws_.OneIn(2)) return Activated(x);
    return draws_.From<Value (*)(Value)>(
        {Abs, FlushTiny, Erf, Softplus, Sin, Cos,
         [](Value y) { return Exp(Tanh(y)); },
         [](Value y) { return Log(y * y + 1); },
         [](Value y) { return Sqrt(y * y + 1); },
         [](Value y) {
           return y.graph().Add(ElementwiseOp(Function::kIdentity), {y});
         }})(x);
  }

  Value Binary(Value x) {
    Value y = Partner(x);
    if (draws_.OneIn(2)) std::swap(x, y);
    return draws_.From<Value (*)(Term, Term)>(
        {operator+, operator-, operator*, Max, Min,
         [](Term a, Term b) { return a / (b * b + 1); },
         [](Term a, Term b) {
           const Value base = Sigmoid(a.value) + 0.5;
           return Pow(base, Tanh(b.value));
         },
         [](Term a, Term b) { return Fma(a, b, a); }})(x, y);
  }

  // A mask's threshold is a number that no op gives, for float32 may break a
  // tie that float64 has.
  Value Masked(Value x) {
    const Value mask = x.has_rows() && draws_.OneIn(2)
                           ? Equal(e_.Ids({x.size(-1)}, 0, 2), 1)
                           : Less(Partner(x), 0.137);
    if (draws_.OneIn(3)) return x * mask;
    if (draws_.OneIn(6))
      return Select(Less(Range(x.graph(), x.size(-1)), 1.5), Partner(x), x);
    if (draws_.OneIn(3)) return Softmax(Select(mask, -8, x));
    return Select(mask, Partner(x), x);
  }

  Value Rearranged(Value x) {
    const int axis = draws_.Between(0, x.rank() - 1);
    Shape shape = x.shape();
    switch (draws_.Between(0, 5)) {
      case 0: {
        std::iota(shape.begin(), shape.end(), 0);
        for (int i = 1; i < x.rank(); ++i)
          std::swap(shape[i], shape[draws_.Between(0, i)]);
        return Transpose(x, shape);
      }
      case 1: {
        const int step = draws_.From<int>({1, 1, 2, -1, -2});
        const int start = draws_.Between(0, x.size(axis) - 1);
        const int64_t room = step > 0 ? x.size(axis) - 1 - start : start;
        return Slice(x, axis, start,
                     draws_.Between(1, room / std::abs(step) + 1), step);
      }
      case 2:
        shape[axis] = Size();
        return Concat({x, Operand(shape, x.has_rows())}, axis);
      case 3:
        shape.insert(shape.begin(), 2);
        return Broadcast(x, {shape, x.scope()});
      case 4: {
        const int before = draws_.Between(0, 2);
        return Pad(x, axis, before, draws_.Between(0, 1));
      }
      default:
        return Reshape(x, {1, x.count()});
    }
  }

  Value Layer(Value x) {
    switch (draws_.Between(0, 12)) {
      case 0:
        return Unary(x);
      case 1:
      case 2:
        return Binary(x);
      case 3:
      case 4:
        return Masked(x);
      case 5:
      case 6:
        return Rearranged(x);
      case 7: {
        const int first = draws_.Between(0, x.rank() - 1);
        const int end = draws_.Between(first + 1, x.rank());
        return draws_.From<Value (*)(Value, int, int)>(
            {ReduceSum, ReduceNorm, ReduceMax})(x, first, end);
      }
      case 8:
        return draws_.OneIn(2) ? Normalize(x, 0.1F) : Softmax(x);
      case 9: {
        if (x.rank() < 2) x = Reshape(x, {1, x.count()});
        const bool transpose_a = draws_.OneIn(2);
        const bool transpose_b = draws_.OneIn(2);
        Shape shape = x.shape();
        shape.end()[transpose_b ? -1 : -2] = x.size(transpose_a ? -2 : -1);
        shape.end()[transpose_b ? -2 : -1] = Size();
        return BatchMatMul(x, Operand(shape, x.has_rows()), transpose_a,
                           transpose_b);
      }
      default: {
        const bool transpose = draws_.OneIn(4);
        Shape shape = {x.size(-1), draws_.OneIn(2) ? x.size(-1) : Size()};
        if (shape[1] > 4) shape[1] = Size();
        if (transpose) std::swap(shape[0], shape[1]);
        return BiasAndActivation(MatMul(x, Parameter(shape), transpose));
      }
    }
  }

  Value Windowed(Value x) {
    if (x.rank() != 3) x = Fit(x, {Size(), Size(), draws_.Between(1, 2)});
    const Extent input = {static_cast<int>(x.size(0)),
                          static_cast<int>(x.size(1))};
    const bool pools = draws_.OneIn(3);
    Extent window, stride, before, after, dilation;
    for (const auto side : {&Extent::height, &Extent::width}) {
      window.*side = draws_.Between(1, 3);
      stride.*side = draws_.Between(1, 2);
      dilation.*side = !pools && draws_.OneIn(4) ? 2 : 1;
      const int span = (window.*side - 1) * dilation.*side + 1;
      before.*side = draws_.Between(0, span - 1);
      after.*side = std::max(draws_.Between(0, span - 1),
                             span - input.*side - before.*side);
    }
    const WindowGeometry g =
        WindowsOver(input, window, stride, before, after, dilation);
    if (pools)
      return Pool(x, draws_.OneIn(2) ? Pooling::kMax : Pooling::kAverage, g);
    int64_t groups = draws_.Between(1, x.size(2));
    if (x.size(2) % groups != 0 || groups > 4) groups = 1;
    const int64_t filters = groups * draws_.Between(1, 2);
    const Value kernel =
        Parameter({window.height, window.width, x.size(2) / groups, filters});
    const Value y = BiasAndActivation(Convolution(x, kernel, g));
    if (!draws_.OneIn(3)) return y;
    return BiasAndActivation(TransposedConvolution(
        Fit(y, {g.output.height, g.output.width, filters}), kernel, g, groups));
  }

  Value Recurrent(Value x) {
    if (x.rank() != 2) x = Fit(x, {Size(), Size()});
    const int64_t units = draws_.Between(1, 2);
    const bool sequences = draws_.OneIn(2);
    const bool is_gru = draws_.OneIn(2);
    const int64_t width = (is_gru ? 3 : 4) * units;
    const Value kernel = Parameter({x.size(1), width});
    const Value recurrent = Parameter({units, width});
    const Value bias = Parameter({is_gru ? 2 : 1, width});
    const Value mask = draws_.OneIn(2) ? e_.Ids({x.size(0)}, 0, 2) : Value();
    return is_gru
               ? Gru(x, kernel, recurrent, bias, sequences, mask)
               : Lstm(x, Concat({kernel, recurrent, bias}, 0), sequences, mask);
  }

  // No packed value joins the pool.
  Value OnTokens(Value x) {
    if (x.rank() != 2) x = Fit(x, {Size(), Size()});
    Value y = PackTokens(x, e_.Ids({1}, 0, x.size(0)));
    const int heads = draws_.Between(1, 2);
    const int64_t width = int64_t{3} * heads * draws_.Between(1, 2);
    y = MatMul(y, Parameter({x.size(1), width}));
    y = Tanh(y + Parameter({width}));
    if (draws_.OneIn(3)) y = Dropout(y, 0.25, absl::StrCat(x.id()));
    if (!draws_.OneIn(4))
      y = SelfAttention(y, heads, 0.5F, draws_.OneIn(2) ? 0.25 : 0, "shares");
    if (draws_.OneIn(2)) y = y + Normalize(y, 0.1F) * Parameter(y.shape());
    return UnpackTokens(y);
  }

  Value RowLayer(Value x) {
    switch (draws_.Between(-1, training_ ? 8 : 7)) {
      case -1:
        return OnTokens(x);
      case 0:
      case 1:
        return Windowed(x);
      case 2:
      case 3:
        return Recurrent(x);
      case 4: {
        const Value table = Parameter({Size(), x.size(-1)});
        const Shape ids(x.shape().begin(), x.shape().end() - 1);
        return x + Gather(table, e_.Ids(ids, -1, table.size(0)));
      }
      case 5: {
        if (draws_.OneIn(2)) {
          return CrossEntropy(
              x, e_.Ids(WithLast(x.shape(), 1), 0, x.size(-1) - 1));
        }
        const std::vector<PackedSegment> segments = {{1, 2}, {0, Size()}};
        const Value kernel = Parameter({3 + segments[1].one_hot, Size()});
        return BiasAndActivation(
            PackedMatMul(e_.Packed(segments), segments, kernel));
      }
      case 6:
        return Dropout(x, 0.25, absl::StrCat(x.id()));
      case 7:
        return x * Uniform(x.graph(), x.shape(), absl::StrCat(x.id()));
      default:
        return x - LaneTotal(x) * 0.25;
    }
  }

  // A total joins the pool, so later nodes may take it for any kind of weight.
  Value WithStatistics(Value x) {
    if (e_.batch.batch_rows > 3 && draws_.OneIn(3)) {
      const Value gamma = Parameter({x.size(-1)});
      const Value beta = Parameter({x.size(-1)});
      // The noise keeps the variance off its kink at 0.
      x = x + e_.Noise({x.shape(), Scope::kRow});
      const BatchNormalized batch = BatchNormalize(x, gamma, beta, 0.1F);
      Keep(draws_.OneIn(2) ? batch.mean : batch.variance);
      return batch.output;
    }
    Value total = SumOverBatch(x, draws_.Between(0, x.rank()));
    if (e_.batch.batch_rows > 2 || draws_.OneIn(2)) total = total / 16;
    Keep(total);
    return draws_.OneIn(2) ? x - total : x * Tanh(total);
  }

  Example& e_;
  Draws& draws_;
  const bool training_;
  std::vector<Value> pool_;
};

}  // namespace

std::vector<Value> AddRandomModel(Example& example, bool training) {
  return RandomModel(example, training).Build();
}

}  // namespace lockstep::graph::test
