// The kernels that know which row each packed token belongs to: packing, and
// self-attention. kernel.h explains the terms and what a kernel's struct must
// have.
#pragma once

#include <cstdint>

#include "common/kernels/formulas/scalar.h"
#include "common/kernels/portable/token_rows.h"

namespace lockstep {

// Copies the tokens of [rows, length, width] to [count, width]. With `unpacks`
// it copies them the other way, and writes +0 for the padding.
struct PackTokensArgs {
  TokenRows tokens;
  int64_t width = 1;
  bool unpacks = false;
  const float* from = nullptr;
  float* to = nullptr;

  int64_t tasks() const { return tokens.rows * tokens.length; }
  int64_t values_per_task() const { return width; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t row = task / tokens.length;
    const int64_t position = task % tokens.length;
    if (position >= tokens.Size(row)) {
      for (int64_t j = 0; unpacks && j < width; ++j) to[task * width + j] = 0;
      return;
    }
    const int64_t token = tokens.Start(row) + position;
    const float* const source = from + (unpacks ? token : task) * width;
    float* const target = to + (unpacks ? task : token) * width;
    for (int64_t j = 0; j < width; ++j) target[j] = source[j];
  }
};

// What both passes of self-attention share. In each head, a token's query meets
// the keys of its own row. Its *scores* are those products times `scale`, its
// *probabilities* their softmax, and its *shares* those after dropout.
struct Attention {
  TokenRows tokens;
  int64_t heads = 1;
  int64_t head_width = 1;
  float scale = 1;
  // For each token its query, its key and its value, each [heads, head_width].
  const float* qkv = nullptr;
  // As in DropoutArgs, with a key for each token. A row uses its first token's.
  // There is no dropout if `threshold` is 0.
  const uint64_t* token_keys = nullptr;
  uint32_t salt = 0;
  uint32_t threshold = 0;
  float dropout_scale = 1;

  LOCKSTEP_PORTABLE int64_t width() const { return heads * head_width; }

  // One head of one row.
  struct Head {
    int64_t start = 0;  // The row's first token.
    int64_t size = 0;
    int64_t head = 0;
  };
  LOCKSTEP_PORTABLE Head HeadAt(int64_t index) const {
    return {tokens.Start(index / heads), tokens.Size(index / heads),
            index % heads};
  }

  enum Part { kQuery, kKey, kValue };
  // Where `qkv` has that part of the row's token i.
  LOCKSTEP_PORTABLE int64_t Offset(const Head& h, Part part, int64_t i) const {
    return ((h.start + i) * 3 + part) * width() + h.head * head_width;
  }
  // The same in an array of [tokens, width].
  LOCKSTEP_PORTABLE int64_t Offset(const Head& h, int64_t i) const {
    return (h.start + i) * width() + h.head * head_width;
  }

  LOCKSTEP_PORTABLE float Dot(const float* a, const float* b) const {
    float sum = 0;
    for (int64_t t = 0; t < head_width; ++t) sum = fmaf(a[t], b[t], sum);
    return sum + 0.0F;
  }

  LOCKSTEP_PORTABLE float Score(const Head& h, int64_t query,
                                int64_t key) const {
    return Dot(qkv + Offset(h, kQuery, query), qkv + Offset(h, kKey, key)) *
           scale;
  }

  // The maximum comes first and then one sum in order, as in SoftmaxScale.
  struct Normalizer {
    float max = 0;
    float inverse_sum = 0;
  };
  LOCKSTEP_PORTABLE Normalizer NormalizerOf(const Head& h,
                                            int64_t query) const {
    float max = Score(h, query, 0);
    for (int64_t key = 1; key < h.size; ++key)
      max = scalar::Larger(max, Score(h, query, key));
    float sum = 0;
    for (int64_t key = 0; key < h.size; ++key)
      sum += scalar::ExpOfNegative(Score(h, query, key) - max);
    return {max, 1 / sum};
  }

  LOCKSTEP_PORTABLE float Probability(const Head& h, int64_t query, int64_t key,
                                      Normalizer by) const {
    return scalar::ExpOfNegative(Score(h, query, key) - by.max) *
           by.inverse_sum;
  }

  // The column of DropoutBits for a key and the row's first query.
  LOCKSTEP_PORTABLE static uint32_t Draw(const Head& h, int64_t key) {
    return static_cast<uint32_t>((h.head * h.size + key) * h.size);
  }
  LOCKSTEP_PORTABLE float Dropped(const Head& h, int64_t query, int64_t key,
                                  float x) const {
    if (threshold == 0) return x;
    const uint32_t column = Draw(h, key) + static_cast<uint32_t>(query);
    return scalar::DropoutBits(token_keys[h.start], salt, column) < threshold
               ? 0.0F
               : x * dropout_scale;
  }

  // Writes the chain of weight(i) times vector i, for each token i of the row.
  // The vectors lie `stride` apart.
  template <typename Weight>
  LOCKSTEP_PORTABLE void Mix(const Head& h, const Weight& weight,
                             const float* vectors, int64_t stride,
                             float* out) const {
    for (int64_t t = 0; t < head_width; ++t) out[t] = 0;
    for (int64_t i = 0; i < h.size; ++i) {
      const float factor = weight(i);
      for (int64_t t = 0; t < head_width; ++t)
        out[t] = fmaf(factor, vectors[i * stride + t], out[t]);
    }
    for (int64_t t = 0; t < head_width; ++t) out[t] += 0.0F;
  }

  int64_t tasks() const { return tokens.rows * heads * tokens.length; }
};

// Each token gets the chain of its shares times the values.
struct AttentionArgs {
  Attention attention;
  float* y = nullptr;  // [tokens, width]

  int64_t tasks() const { return attention.tasks(); }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const Attention& a = attention;
    const Attention::Head h = a.HeadAt(task / a.tokens.length);
    const int64_t query = task % a.tokens.length;
    if (query >= h.size) return;
    const Attention::Normalizer by = a.NormalizerOf(h, query);
    a.Mix(
        h,
        [&](int64_t key) {
          return a.Dropped(h, query, key, a.Probability(h, query, key, by));
        },
        a.qkv + a.Offset(h, Attention::kValue, 0), 3 * a.width(),
        y + a.Offset(h, query));
  }
};

// Computes the probabilities again, so that no pass stores them.
struct AttentionBackwardArgs {
  static constexpr int kScratchPerHead = 3;

  Attention attention;
  const float* dy = nullptr;  // [tokens, width]
  float* scratch = nullptr;   // [tokens, heads, kScratchPerHead]
  float* dqkv = nullptr;      // Like qkv.

  int64_t tasks() const { return attention.tasks(); }
  // The first gives the queries' gradients, and the second the others.
  int stages() const { return 2; }

  LOCKSTEP_PORTABLE void Run(int64_t task, int stage) const {
    const Attention& a = attention;
    const Attention::Head h = a.HeadAt(task / a.tokens.length);
    const int64_t own = task % a.tokens.length;
    if (own >= h.size) return;
    const int64_t stride = 3 * a.width();
    if (stage == 0) {
      Prepare(h, own);
      a.Mix(
          h, [&](int64_t key) { return ScoreGradient(h, own, key); },
          a.qkv + a.Offset(h, Attention::kKey, 0), stride,
          dqkv + a.Offset(h, Attention::kQuery, own));
      return;
    }
    a.Mix(
        h, [&](int64_t query) { return ScoreGradient(h, query, own); },
        a.qkv + a.Offset(h, Attention::kQuery, 0), stride,
        dqkv + a.Offset(h, Attention::kKey, own));
    a.Mix(
        h,
        [&](int64_t query) {
          return a.Dropped(h, query, own, Probability(h, query, own));
        },
        dy + a.Offset(h, 0), a.width(),
        dqkv + a.Offset(h, Attention::kValue, own));
  }

  // A query's Normalizer, and then the chain of its probabilities times their
  // gradients.
  LOCKSTEP_PORTABLE float* ScratchOf(const Attention::Head& h,
                                     int64_t query) const {
    return scratch +
           ((h.start + query) * attention.heads + h.head) * kScratchPerHead;
  }

  LOCKSTEP_PORTABLE void Prepare(const Attention::Head& h,
                                 int64_t query) const {
    float* const own = ScratchOf(h, query);
    const Attention::Normalizer by = attention.NormalizerOf(h, query);
    own[0] = by.max;
    own[1] = by.inverse_sum;
    float mean = 0;
    for (int64_t key = 0; key < h.size; ++key) {
      mean = fmaf(Probability(h, query, key),
                  ProbabilityGradient(h, query, key), mean);
    }
    own[2] = mean;
  }

  LOCKSTEP_PORTABLE float Probability(const Attention::Head& h, int64_t query,
                                      int64_t key) const {
    const float* const own = ScratchOf(h, query);
    return attention.Probability(h, query, key, {own[0], own[1]});
  }

  LOCKSTEP_PORTABLE float ProbabilityGradient(const Attention::Head& h,
                                              int64_t query,
                                              int64_t key) const {
    const Attention& a = attention;
    return a.Dropped(h, query, key,
                     a.Dot(dy + a.Offset(h, query),
                           a.qkv + a.Offset(h, Attention::kValue, key)));
  }

  LOCKSTEP_PORTABLE float ScoreGradient(const Attention::Head& h, int64_t query,
                                        int64_t key) const {
    return Probability(h, query, key) *
           (ProbabilityGradient(h, query, key) - ScratchOf(h, query)[2]) *
           attention.scale;
  }
};

}  // namespace lockstep
