#include "common/data/tokenizers/unigram_model.h"

#include "common/base/messages.h"
#include "sentencepiece_model.pb.h"

namespace lockstep {

using StoredPiece = sentencepiece::ModelProto::SentencePiece;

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
