#include "common/data/columns/id_slots.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "common/base/id_floats.h"
#include "common/base/messages.h"

namespace lockstep {

const v1::Ids& IdVocabulary(const v1::Encoding& encoding, int feature) {
  const v1::Ids& own = encoding.features(feature).ids();
  return own.has_values_of() ? encoding.features(own.values_of()).ids() : own;
}

int64_t IdSlotCount(const v1::Encoding& encoding, int feature) {
  const v1::Ids& ids = IdVocabulary(encoding, feature);
  return int64_t{1} + ids.vocabulary().count() + ids.hash_buckets();
}

std::vector<int> IdFeaturesOf(const v1::Encoding& encoding, int input) {
  std::vector<int> features;
  for (int i = 0; i < encoding.features_size(); ++i) {
    const v1::Feature& feature = encoding.features(i);
    if (feature.has_ids() && feature.input() == input) features.push_back(i);
  }
  return features;
}

IdLayout IdLayoutOf(const v1::Encoding& encoding, int input) {
  absl::flat_hash_map<const v1::Ids*, int64_t> unknown_uses;  // By vocabulary.
  for (int i = 0; i < encoding.features_size(); ++i) {
    if (const v1::Ids& own = encoding.features(i).ids(); own.unknown_rows() > 0)
      unknown_uses[&IdVocabulary(encoding, i)] += own.unknown_rows();
  }
  IdLayout layout;
  for (const int feature : IdFeaturesOf(encoding, input)) {
    ++layout.columns;
    layout.bag =
        std::max<int64_t>(layout.bag, encoding.features(feature).ids().bag());
    const v1::Ids& owner = IdVocabulary(encoding, feature);
    layout.rows.push_back({.first = layout.vocabulary,
                           .count = IdSlotCount(encoding, feature),
                           .hashed = owner.has_hash_buckets(),
                           .unknown_uses = unknown_uses[&owner]});
    layout.vocabulary += layout.rows.back().count;
  }
  return layout;
}

absl::Status AssignIdSlots(v1::Encoding& encoding) {
  for (int input = 0; input < std::max(encoding.inputs_size(), 1); ++input) {
    const IdLayout layout = IdLayoutOf(encoding, input);
    if (layout.vocabulary > kMaxTableRows) {
      return BadInput(
          "data%s.ids: its columns need %s rows in the embedding, and the "
          "limit is %s; set a lower hash_buckets, or give each column an input",
          encoding.inputs().empty()
              ? ""
              : ".inputs." + encoding.inputs(input).name(),
          Grouped(layout.vocabulary), Grouped(kMaxTableRows));
    }
    int64_t first = 0;
    for (const int feature : IdFeaturesOf(encoding, input)) {
      v1::Ids& ids = *encoding.mutable_features(feature)->mutable_ids();
      ids.set_first(first);
      if (layout.bag > 0) ids.set_bag(layout.bag);
      first += IdSlotCount(encoding, feature);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
