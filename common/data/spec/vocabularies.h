// The arrays of an encoding's vocabularies of ids. They can take gigabytes, so
// they are *detached* from an encoding before it goes into a message or into
// JSON, and travel as tensors (common/formats/id_tensors.h).
#pragma once

#include <cstdint>

#include "proto/plan.pb.h"

namespace lockstep {

// The slots of a vocabulary's hash table.
inline int64_t IndexSlots(int64_t count) { return 2 * count + 1; }

// The size of all the arrays, attached or not. It is 0 if there are none.
int64_t VocabularyBytes(const v1::Encoding& encoding);

inline bool IsAttached(const v1::Vocabulary& vocabulary) {
  return vocabulary.has_index();
}
bool LacksVocabularies(const v1::Encoding& encoding);

void DetachVocabularies(v1::Encoding& encoding);
v1::Encoding WithoutVocabularies(v1::Encoding encoding);

// Gives `to` those that `from` has for the same features, if they are the same.
void ShareVocabularies(const v1::Encoding& from, v1::Encoding& to);

}  // namespace lockstep
