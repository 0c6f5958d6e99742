// BERT and its relatives. Their tokens are packed, so padding costs nothing. A
// `pretrained` layer and the frozen encoder both build theirs here.
#pragma once

#include "common/pretrained/tuning.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Mistakes go to the graph's status.
class Transformer {
 public:
  static constexpr int kMaxBlocks = 1000;

  // `row` is a TokenRow. With `scaled_queries`, the weights of the queries are
  // already divided by the root of a head's width.
  Transformer(const v1::Encoder& model, Value row, Tuning tuning,
              bool scaled_queries = false);

  // [length, width], with zeros for the padding.
  Value tokens() const { return tokens_; }
  // [length], with 1 for a token and 0 for padding.
  Value Mask() const;
  // These two are [width].
  Value Pooled(v1::TextOptions::Pooling pooling) const;
  Value ThroughPooler() const;

 private:
  Value Embed(Value row) const;
  Value Block(int block, Value x, float scale) const;
  Value Dense(const std::string& name, Value x, int64_t outputs,
              bool trained) const;
  Value Norm(const std::string& name, Value x, bool trained) const;
  Value Drop(const std::string& name, Value x, bool trained) const;

  const v1::Encoder& model_;
  const Tuning tuning_;
  const int64_t length_;
  Value count_;  // [1]
  Value tokens_;
};

// Scales the last axis to the length 1, as sentence-transformers does.
Value Normalized(Value x);

}  // namespace lockstep
