// Decides which spellings are the same category or class, both when they are
// counted in the first pass and when a model looks one up.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "proto/plan.pb.h"

namespace lockstep {

// A key that is equal for the texts that tools write for one value, such as 3.0
// and 3, or True and TRUE.
std::string_view CategoryKey(std::string_view text);

// A looser key, for what people type. It is equal for Oslo, OSLO and "Oslo.",
// and for New York with any spaces. A code of one or two letters is left as it
// is, because mA is not MA.
std::string SpellingKey(std::string_view text);

// The name under which a category or a series is stored. It is the CategoryKey,
// except that 2.0 stays 2.0 in a column that is `typed` as strings.
std::string_view CategoryName(std::string_view text, bool typed);

// Finds the index of a value among fitted categories, even if the file at hand
// spells it differently from the training data.
class CategoryIndex {
 public:
  // `version` is the model's Encoding.version. From 2 on, true and false also
  // match 1 and 0, and 7 matches 007.
  CategoryIndex(const v1::Categories& categories, int version);

  // Makes `name` stand for that index, whatever it stood for before.
  void Assign(std::string_view name, int index) { indices_[name] = index; }

  // Looks up `text` as it is, among the categories and their aliases.
  std::optional<int> FindExactly(std::string_view text) const;
  // Also tries its CategoryKey and, if spellings were merged, its SpellingKey.
  std::optional<int> Find(std::string_view text) const;

 private:
  bool merge_spellings_;
  absl::flat_hash_map<std::string, int> indices_;
};

}  // namespace lockstep
