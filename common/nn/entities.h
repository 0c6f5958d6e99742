// Joins the tags of a text's words into entities, as the CoNLL script and
// seqeval's default do. One rule reads IOB1, IOB2 and IOBES, and it forgives a
// model that starts an entity with I.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"

namespace lockstep {

// The words from `begin` to before `end`.
struct Entity {
  int begin = 0;
  int end = 0;
  int type = 0;  // Among TagScheme::types().

  auto operator<=>(const Entity&) const = default;
};

// What each of a model's tags means. Immutable, and so thread-safe.
class TagScheme {
 public:
  TagScheme() = default;
  // O is outside any entity, and so is 0 if there is no O. L and U are other
  // letters for E and S. A tag without a prefix, such as PER, counts as I-PER.
  explicit TagScheme(absl::Span<const std::string> names);

  // In the order of their first tags.
  const std::vector<std::string>& types() const { return types_; }

  // Takes the index of each word's tag. The entities are in order.
  std::vector<Entity> Entities(absl::Span<const int> tags) const;

 private:
  struct Tag {
    int type = -1;        // Negative outside an entity.
    bool starts = false;  // Whether no word before it is in its entity.
    bool ends = false;    // Whether none after it is.
  };

  std::vector<Tag> tags_;
  std::vector<std::string> types_;
};

}  // namespace lockstep
