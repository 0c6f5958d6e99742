#include "common/data/tokenizers/unigram_model.h"

#include <cstring>

#include "common/base/messages.h"
#include "sentencepiece_model.pb.h"

namespace lockstep {
namespace {

using StoredPiece = sentencepiece::ModelProto::SentencePiece;

// SentencePiece follows a normalizer's offsets unchecked. It is the size of a
// Darts double-array trie, that trie, and the strings that its leaves point to.
bool StaysWithinItself(std::string_view normalizer) {
  if (normalizer.empty()) return true;
  const auto word = [&](size_t index) {
    uint32_t value = 0;
    std::memcpy(&value, normalizer.data() + index * sizeof value, sizeof value);
    return value;
  };
  if (normalizer.size() < 4 || !normalizer.ends_with('\0')) return false;
  const size_t trie_bytes = word(0);
  if (trie_bytes == 0 || trie_bytes % 1024 != 0 ||
      trie_bytes >= normalizer.size() - 4)
    return false;
  constexpr uint32_t kIsValue = 1U << 31;
  for (size_t at = 0; at < trie_bytes / 4; ++at) {
    const uint32_t unit = word(1 + at);
    if (at > 0 && unit >= kIsValue) continue;
    const size_t children = at ^ (unit >> 10 << ((unit & 512) >> 6));
    if (children >= trie_bytes / 4) return false;
    if ((unit & 256) != 0 &&
        word(1 + children) % kIsValue >= normalizer.size() - 4 - trie_bytes)
      return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<UnigramModel> UnigramModel::Parse(std::string_view bytes) {
  sentencepiece::ModelProto stored;
  const auto& normalizer = *stored.mutable_normalizer_spec();
  bool plain = stored.MergeFromString(bytes) && !stored.pieces().empty() &&
               stored.trainer_spec().model_type() ==
                   sentencepiece::TrainerSpec::UNIGRAM &&
               normalizer.add_dummy_prefix() &&
               normalizer.remove_extra_whitespaces();
  UnigramModel model = {.normalizer = normalizer.precompiled_charsmap()};
  for (const StoredPiece& piece : stored.pieces()) {
    const StoredPiece::Type type = piece.type();
    if (type == StoredPiece::UNKNOWN)
      model.unknown_id = static_cast<int>(model.pieces.size());
    plain &= type <= StoredPiece::CONTROL;
    model.pieces.push_back(
        {piece.piece(), piece.score(), type != StoredPiece::NORMAL});
  }
  if (!plain) return BadInput("its tokenizer is no plain unigram model");
  if (!StaysWithinItself(model.normalizer))
    return BadInput("its tokenizer is damaged");
  return model;
}

std::string UnigramModel::Serialize() const {
  sentencepiece::ModelProto stored;
  stored.mutable_normalizer_spec()->set_precompiled_charsmap(normalizer);
  for (const Piece& piece : pieces) {
    const bool unknown = stored.pieces_size() == unknown_id;
    StoredPiece& own = *stored.add_pieces();
    own.set_piece(piece.text);
    own.set_score(piece.score);
    if (unknown || piece.special)
      own.set_type(unknown ? StoredPiece::UNKNOWN : StoredPiece::CONTROL);
  }
  return stored.SerializeAsString();
}

}  // namespace lockstep
