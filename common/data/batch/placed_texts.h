// Remembers examples for an error message. A column that mixes units or time
// zones is refused, and the message shows one cell with each.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The first three different names that were noted, such as "%" and "$", each
// with the place of the first cell that had it.
class PlacedTexts {
 public:
  struct Entry {
    std::string name;
    std::string place;
  };

  // `place` returns the text from Batch::Place(). That is costly, so it is only
  // called for a new name.
  template <typename Place>
  void Note(std::string_view name, const Place& place) {
    if (entries_.size() < kMaxEntries &&
        std::ranges::count(entries_, name, &Entry::name) == 0)
      entries_.push_back({std::string(name), place()});
  }
  void Note(const PlacedTexts& later) {
    for (const Entry& each : later.entries_)
      Note(each.name, [&] { return each.place; });
  }

  // These two take a repeated field of v1::PlacedText, in which the entries
  // travel between workers.
  template <typename List>
  void Merge(const List& later) {
    for (const auto& each : later)
      Note(each.name(), [&] { return each.place(); });
  }
  template <typename List>
  void Save(List& list) const {
    list.Clear();
    for (const Entry& entry : entries_) {
      auto& saved = *list.Add();
      saved.set_name(entry.name);
      saved.set_place(entry.place);
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static constexpr size_t kMaxEntries = 3;

  std::vector<Entry> entries_;
};

}  // namespace lockstep
