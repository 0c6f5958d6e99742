// The tuned self-attention. A task is one head of one row. Its scores are held
// as [keys, queries], so that a vector spans queries, and each query's sums
// still take its keys in order.
#include <algorithm>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/attention.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

class AttentionHead {
 public:
  AttentionHead(const Attention& attention, int64_t task, Threads& threads,
                int thread)
      : a_(attention),
        h_(attention.HeadAt(task)),
        stride_(hwy::RoundUpTo(h_.size, kWidth)),
        matmuls_(threads.matmuls),
        thread_(thread),
        scratch_(threads.attention_scores[thread]) {}

  void Forward(float* y) {
    if (h_.size <= 0) return;
    float* const shares = Squares(1);
    FindProbabilities(shares);
    for (int64_t key = 0; a_.threshold > 0 && key < h_.size; ++key) {
      for (int64_t query = 0; query < h_.size; query += kWidth) {
        float* const own = shares + key * stride_ + query;
        Whole{}.Store(Dropped(key, query, Whole{}.Load(own)), own);
      }
    }
    Mix(Square(shares).Transposed(), PartOf(Attention::kValue),
        y + a_.Offset(h_, 0), a_.width());
  }

  void Backward(const float* dy, float* dqkv) {
    if (h_.size <= 0) return;
    float* const shares = Squares(2);
    float* const slopes = shares + h_.size * stride_;
    const Operand own_dy = Operand::RowMajor(dy + a_.Offset(h_, 0), a_.width());
    FindProbabilities(shares);
    Products(PartOf(Attention::kValue), own_dy, slopes);
    for (int64_t query = 0; query < h_.size; query += kWidth)
      FindScoreGradients(query, shares + query, slopes + query);
    const auto mix = [&](const Operand& weights, const Operand& vectors,
                         Attention::Part part) HWY_ATTR {
      Mix(weights, vectors, dqkv + a_.Offset(h_, part, 0), 3 * a_.width());
    };
    mix(Square(slopes).Transposed(), PartOf(Attention::kKey),
        Attention::kQuery);
    mix(Square(slopes), PartOf(Attention::kQuery), Attention::kKey);
    mix(Square(shares), own_dy, Attention::kValue);
  }

 private:
  // Room for that many arrays of [keys, stride_]. The columns past the last
  // query hold anything, and nothing comes of them.
  float* Squares(int count) {
    scratch_.resize(
        std::max<size_t>(scratch_.size(), count * h_.size * stride_));
    return scratch_.data();
  }
  Operand Square(const float* data) const {
    return Operand::RowMajor(data, stride_);
  }
  Operand PartOf(Attention::Part part) const {
    return Operand::RowMajor(a_.qkv + a_.Offset(h_, part, 0), 3 * a_.width());
  }

  void Products(const Operand& of_keys, const Operand& of_queries, float* out) {
    matmuls_.MatMulInTask({.m = h_.size,
                           .n = h_.size,
                           .k = a_.head_width,
                           .a = of_keys,
                           .b = of_queries.Transposed(),
                           .out = out},
                          stride_, thread_, /*same_b=*/false);
  }

  void Mix(const Operand& weights, const Operand& vectors, float* out,
           int64_t out_stride) {
    matmuls_.MatMulInTask({.m = h_.size,
                           .n = a_.head_width,
                           .k = h_.size,
                           .a = weights,
                           .b = vectors,
                           .out = out},
                          out_stride, thread_, /*same_b=*/false);
  }

  HWY_INLINE Real Dropped(int64_t key, int64_t query, Real x) const {
    if (a_.threshold == 0) return x;
    const Bits columns = hn::Iota(
        kBits, Attention::Draw(h_, key) + static_cast<uint32_t>(query));
    const Bits bits = DropoutBits(a_.token_keys[h_.start], a_.salt, columns);
    return Select(hn::RebindMask(kReals, bits < SplatBits(a_.threshold)),
                  Splat(0), x * Splat(a_.dropout_scale));
  }

  void FindProbabilities(float* square) {
    Products(PartOf(Attention::kKey), PartOf(Attention::kQuery), square);
    const Real scale = Splat(a_.scale);
    const int64_t end = h_.size * stride_;
    for (float* x = square; x < square + h_.size; x += kWidth) {
      Real max = Whole{}.Load(x) * scale;
      for (int64_t at = stride_; at < end; at += stride_)
        max = Larger(max, Whole{}.Load(x + at) * scale);
      Real sum = Splat(0);
      for (int64_t at = 0; at < end; at += stride_) {
        const Real term = ExpOfNegative(Whole{}.Load(x + at) * scale - max);
        Whole{}.Store(term, x + at);
        sum = sum + term;
      }
      const Real inverse = Splat(1) / sum;
      for (int64_t at = 0; at < end; at += stride_)
        Whole{}.Store(Whole{}.Load(x + at) * inverse, x + at);
    }
  }

  // For one vector of queries, turns the probabilities into shares, and the
  // shares' gradients into those of the scores.
  void FindScoreGradients(int64_t query, float* shares, float* slopes) const {
    Real mean = Splat(0);
    for (int64_t key = 0, at = 0; key < h_.size; ++key, at += stride_) {
      const Real slope = Dropped(key, query, Whole{}.Load(slopes + at));
      Whole{}.Store(slope, slopes + at);
      mean = Fma(Whole{}.Load(shares + at), slope, mean);
    }
    for (int64_t key = 0, at = 0; key < h_.size; ++key, at += stride_) {
      const Real p = Whole{}.Load(shares + at);
      Whole{}.Store(p * (Whole{}.Load(slopes + at) - mean) * Splat(a_.scale),
                    slopes + at);
      Whole{}.Store(Dropped(key, query, p), shares + at);
    }
  }

  const Attention a_;
  const Attention::Head h_;
  const int64_t stride_;
  MatMulScheduler& matmuls_;
  const int thread_;
  std::vector<float>& scratch_;
};

void AttentionOnTarget(const AttentionArgs& args, int64_t task,
                       Threads& threads, int thread) {
  AttentionHead(args.attention, task, threads, thread).Forward(args.y);
}

void AttentionBackwardOnTarget(const AttentionBackwardArgs& args, int64_t task,
                               Threads& threads, int thread) {
  AttentionHead(args.attention, task, threads, thread)
      .Backward(args.dy, args.dqkv);
}

}  // namespace
}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(AttentionOnTarget);
HWY_EXPORT(AttentionBackwardOnTarget);

namespace {

// Rows differ in length, so the threads take them as they come. A row's heads
// share cache lines, and go to one thread if there are enough rows.
template <typename Args, typename Run>
void ForEachHead(Threads& threads, const Args& args, Run run) {
  const Attention& a = args.attention;
  const int64_t together =
      a.tokens.rows >= int64_t{8} * threads.pool.threads() ? a.heads : 1;
  threads.pool.Run(a.tokens.rows * a.heads / together,
                   [&](int64_t task, int thread) {
                     for (int64_t i = 0; i < together; ++i)
                       run(args, task * together + i, threads, thread);
                   });
}

}  // namespace

void RunTuned(Threads& threads, const AttentionArgs& args) {
  ForEachHead(threads, args, HWY_DYNAMIC_POINTER(AttentionOnTarget));
}

void RunTuned(Threads& threads, const AttentionBackwardArgs& args) {
  ForEachHead(threads, args, HWY_DYNAMIC_POINTER(AttentionBackwardOnTarget));
}

}  // namespace lockstep::cpu
#endif
