// Keras's Embedding: a table with one trained vector for each id.
#pragma once

#include <memory>

#include "common/nn/layer.h"

namespace lockstep {

struct EmbeddingOptions {
  int64_t entries = 1;
  int64_t width = 1;
  // Values that follow a row's ids, and are put after each id's vector.
  int64_t others = 0;
};

// Replaces each of the `ids` by a vector. No layer with parameters may come
// before it.
std::unique_ptr<Layer> NewEmbedding(const Shape& ids,
                                    const EmbeddingOptions& options);

}  // namespace lockstep
