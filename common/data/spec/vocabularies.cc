#include "common/data/spec/vocabularies.h"

#include <algorithm>

namespace lockstep {

int64_t VocabularyBytes(const v1::Encoding& encoding) {
  int64_t bytes = 0;
  for (const v1::Feature& feature : encoding.features()) {
    if (!feature.ids().has_vocabulary()) continue;
    const v1::Vocabulary& own = feature.ids().vocabulary();
    bytes += own.text_bytes() +
             (own.count() + IndexSlots(own.count())) * sizeof(uint32_t);
  }
  return bytes;
}

bool LacksVocabularies(const v1::Encoding& encoding) {
  return std::ranges::any_of(encoding.features(),
                             [](const v1::Feature& feature) {
                               return feature.ids().has_vocabulary() &&
                                      !IsAttached(feature.ids().vocabulary());
                             });
}

void DetachVocabularies(v1::Encoding& encoding) {
  for (v1::Feature& feature : *encoding.mutable_features()) {
    if (!feature.ids().has_vocabulary()) continue;
    v1::Vocabulary& own = *feature.mutable_ids()->mutable_vocabulary();
    own.clear_ends();
    own.clear_index();
    own.clear_text();
  }
}

v1::Encoding WithoutVocabularies(v1::Encoding encoding) {
  DetachVocabularies(encoding);
  return encoding;
}

void ShareVocabularies(const v1::Encoding& from, v1::Encoding& to) {
  for (int i = 0; i < std::min(from.features_size(), to.features_size()); ++i) {
    const v1::Vocabulary& held = from.features(i).ids().vocabulary();
    if (IsAttached(held) &&
        held.digest() == to.features(i).ids().vocabulary().digest())
      *to.mutable_features(i)->mutable_ids()->mutable_vocabulary() = held;
  }
}

}  // namespace lockstep
