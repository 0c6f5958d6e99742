#include "common/data/columns/id_vocabulary.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/pages.h"
#include "common/data/paths/limits.h"
#include "common/data/spec/vocabularies.h"

namespace lockstep {
namespace {

// Where the search for an id starts. It goes on from there, and wraps round.
int64_t FirstSlot(std::string_view id, int64_t slots) {
  return absl::Uint128High64(absl::uint128(Checksum(id)) * slots);
}

absl::Cord CordOfFirst(size_t bytes, Pages pages) {
  const SharedBytes all = SharedBytes::Own(std::move(pages));
  return CordOf({all.span().first(bytes), all.owner()});
}

// Fills in the rest of a vocabulary of `count` ids.
void Assemble(int64_t count, Pages ends_memory, Pages text,
              v1::Vocabulary& vocabulary) {
  const auto* const ends = reinterpret_cast<uint32_t*>(ends_memory.data());
  const int64_t slots = IndexSlots(count);
  Pages index_memory(slots * sizeof(uint32_t));
  auto* const index = reinterpret_cast<uint32_t*>(index_memory.data());
  uint32_t start = 0;
  for (int64_t i = 0; i < count; start = ends[i++]) {
    int64_t slot = FirstSlot(text.view().substr(start, ends[i] - start), slots);
    while (index[slot] != 0) slot = slot + 1 < slots ? slot + 1 : 0;
    index[slot] = i + 1;
  }
  vocabulary.set_count(count);
  vocabulary.set_text_bytes(start);
  vocabulary.set_ends(
      CordOfFirst(count * sizeof(uint32_t), std::move(ends_memory)));
  vocabulary.set_index(
      CordOfFirst(slots * sizeof(uint32_t), std::move(index_memory)));
  vocabulary.set_text(CordOfFirst(start, std::move(text)));
  vocabulary.set_digest(VocabularyDigest(vocabulary));
}

}  // namespace

IdIndex::IdIndex(const v1::Vocabulary& vocabulary, const BlockChecks* checks)
    : ends_(vocabulary.ends().TryFlat().value()),
      index_(vocabulary.index().TryFlat().value()),
      text_(vocabulary.text().TryFlat().value()),
      checks_(checks) {}

uint32_t IdIndex::Read(std::string_view array, int64_t at) const {
  uint32_t value = 0;
  const char* const from = array.data() + at * sizeof(value);
  if (checks_) checks_->Check({from, sizeof(value)});
  std::memcpy(&value, from, sizeof(value));
  return value;
}

std::string_view IdIndex::At(int64_t number) const {
  if (number < 1 || number > size()) return {};
  const size_t begin = number > 1 ? Read(ends_, number - 2) : 0;
  const size_t end = Read(ends_, number - 1);
  if (begin > end || end > text_.size()) return {};
  const std::string_view id = text_.substr(begin, end - begin);
  if (checks_) checks_->Check(id);
  return id;
}

int64_t IdIndex::Find(std::string_view id) const {
  const int64_t slots = id.empty() ? 0 : index_.size() / sizeof(uint32_t);
  int64_t slot = FirstSlot(id, slots);
  for (int64_t tries = 0; tries < slots; ++tries) {
    const uint32_t number = Read(index_, slot);
    if (number == 0 || At(number) == id) return number;
    slot = slot + 1 < slots ? slot + 1 : 0;
  }
  return 0;
}

std::string VocabularyDigest(const v1::Vocabulary& vocabulary) {
  absl::Cord all = vocabulary.ends();
  all.Append(vocabulary.index());
  all.Append(vocabulary.text());
  return Digest(all);
}

// A counting sort: the first reading finds where the ids of each count of rows
// begin, and the second puts them there.
absl::StatusOr<VocabularyGrowth> GrowVocabulary(const IdCounts& counts,
                                                int64_t min_rows,
                                                v1::Vocabulary& vocabulary,
                                                int64_t room) {
  struct Extent {
    int64_t ids = 0;
    int64_t bytes = 0;
  };
  std::map<int64_t, Extent, std::greater<>> by_rows;
  ABSL_RETURN_IF_ERROR(counts.ForEach([&](std::string_view id, int64_t rows) {
    if (rows >= min_rows) {
      Extent& group = by_rows[rows];
      group = {group.ids + 1, group.bytes + std::ssize(id)};
    }
    return absl::OkStatus();
  }));
  const int64_t had = vocabulary.count();
  Extent all = {had, vocabulary.text_bytes()};
  for (auto& [rows, group] : by_rows) {
    const Extent size = std::exchange(group, all);
    all = {all.ids + size.ids, all.bytes + size.bytes};
  }
  if (all.ids > kMaxIds || all.bytes > kMaxIdBytes)
    return absl::OutOfRangeError("too many ids");

  VocabularyGrowth growth = {.added = std::min(all.ids - had, room),
                             .wanted = all.ids - had};
  Pages ends((had + growth.added) * sizeof(uint32_t));
  Pages text(all.bytes);
  std::ranges::copy(vocabulary.ends().TryFlat().value(), ends.data());
  std::ranges::copy(vocabulary.text().TryFlat().value(), text.data());
  int64_t most_left_out = 0;
  ABSL_RETURN_IF_ERROR(counts.ForEach([&](std::string_view id, int64_t rows) {
    Extent* const next = rows >= min_rows ? &by_rows.at(rows) : nullptr;
    if (next && next->ids < had + growth.added) {
      next->bytes += id.copy(text.data() + next->bytes, id.size());
      reinterpret_cast<uint32_t*>(ends.data())[next->ids++] = next->bytes;
      growth.added_once += rows == 1;
      return absl::OkStatus();
    }
    ++growth.left_out;
    growth.left_out_rows += rows;
    if (rows > most_left_out) growth.commonest_left_out = id;
    most_left_out = std::max(most_left_out, rows);
    return absl::OkStatus();
  }));
  if (growth.added > 0)
    Assemble(had + growth.added, std::move(ends), std::move(text), vocabulary);
  return growth;
}

}  // namespace lockstep
