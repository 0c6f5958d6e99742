// The contents of a SentencePiece unigram model, on their way from or to a
// model's own files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

struct UnigramModel {
  struct Piece {
    std::string text;
    float score = 0;
    bool special = false;  // If so, no ordinary text is cut into it.
  };

  // Returns InvalidArgument for anything but a plain unigram model.
  static absl::StatusOr<UnigramModel> Parse(std::string_view bytes);
  std::string Serialize() const;

  std::vector<Piece> pieces;  // In the order of their ids.
  int unknown_id = 0;
  std::string normalizer;  // SentencePiece's precompiled character map.
};

}  // namespace lockstep
