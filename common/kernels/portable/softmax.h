// Softmax and the cross-entropy of its result. kernel.h explains the terms and
// what a kernel's struct must have.
#pragma once

#include <cstdint>

#include "common/kernels/portable/backpropagate.h"
#include "common/kernels/portable/lookups.h"

namespace lockstep {

// What a vector's softmax subtracts, and what it divides by. The maximum comes
// first and then one sum in order, so no tile size can change the bits.
struct SoftmaxScale {
  float max;
  float sum;

  LOCKSTEP_PORTABLE static SoftmaxScale Of(const float* x, int64_t width) {
    SoftmaxScale scale = {x[0], 0};
    for (int64_t j = 1; j < width; ++j)
      scale.max = scalar::Larger(scale.max, x[j]);
    for (int64_t j = 0; j < width; ++j)
      scale.sum += scalar::ExpOfNegative(x[j] - scale.max);
    return scale;
  }
  LOCKSTEP_PORTABLE float Probability(float x) const {
    return scalar::ExpOfNegative(x - max) / sum;
  }
  LOCKSTEP_PORTABLE float CrossEntropy(float x) const {
    return scalar::Log(sum) - (x - max);
  }
};

struct SoftmaxArgs {
  int64_t vectors = 0;
  int64_t width = 1;
  const float* x = nullptr;  // [vectors, width]
  float* y = nullptr;

  int64_t tasks() const { return vectors; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const SoftmaxScale scale = SoftmaxScale::Of(x + task * width, width);
    for (int64_t i = task * width; i < (task + 1) * width; ++i)
      y[i] = scale.Probability(x[i]);
  }
};

// For each vector: dx = back(y * (dy - the chain of y * dy)).
struct SoftmaxBackwardArgs {
  int64_t vectors = 0;
  int64_t width = 1;
  const float* y = nullptr;
  const float* dy = nullptr;
  ActivationGradient activation_gradient;
  float* dx = nullptr;

  int64_t tasks() const { return vectors; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    float mean = 0;
    for (int64_t i = task * width; i < (task + 1) * width; ++i)
      mean = fmaf(y[i], dy[i], mean);
    for (int64_t i = task * width; i < (task + 1) * width; ++i) {
      dx[i] =
          scalar::Backpropagate(activation_gradient, i, y[i] * (dy[i] - mean));
    }
  }
};

// The loss of each vector of logits against the index of its class or, given
// `dy`, the logits' gradient: back((softmax - one_hot) * dy).
struct CrossEntropyArgs {
  int64_t vectors = 0;
  int64_t width = 1;
  const float* logits = nullptr;  // [vectors, width]
  const float* labels = nullptr;  // [vectors]
  const float* dy = nullptr;      // [vectors], or null.
  ActivationGradient activation_gradient;
  float* out = nullptr;  // [vectors], or with `dy` [vectors, width].

  int64_t tasks() const { return vectors; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const float* const x = logits + task * width;
    const int64_t label = EntryOf(labels[task], width);
    const SoftmaxScale scale = SoftmaxScale::Of(x, width);
    if (dy == nullptr) out[task] = scale.CrossEntropy(x[label]);
    for (int64_t j = 0; dy != nullptr && j < width; ++j) {
      const float slope = scale.Probability(x[j]) - (j == label ? 1.0F : 0.0F);
      out[task * width + j] = scalar::Backpropagate(
          activation_gradient, task * width + j, slope * dy[task]);
    }
  }
};

// Readies the scores of one lane's queries against its candidates for a
// cross-entropy, in which row i is to pick candidate i. Each score loses its
// candidate's offset. Another candidate with the identity of the row's own is
// no wrong answer, so its score becomes minus infinity.
struct MaskScoresArgs {
  int64_t rows = 0;
  int64_t identity_width = 1;
  const float* offsets = nullptr;     // [rows]
  const float* identities = nullptr;  // [rows, identity_width]
  float* scores = nullptr;            // [rows, rows], changed in place.
  float* labels = nullptr;            // [rows]

  int64_t tasks() const { return rows; }
  int64_t values_per_task() const { return rows; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const float* const own = identities + task * identity_width;
    float* const row = scores + task * rows;
    for (int64_t j = 0; j < rows; ++j) {
      const float* const other = identities + j * identity_width;
      int64_t same = 0;
      while (same < identity_width && own[same] == other[same]) ++same;
      row[j] =
          same == identity_width && j != task ? -INFINITY : row[j] - offsets[j];
    }
    labels[task] = static_cast<float>(task);
  }
};

}  // namespace lockstep
