#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lockstep {

// A zone's rules. They come from ICU, which ships with the programs, so that
// workers agree whatever their machines' own tables say.
class TimeZone {
 public:
  // Takes a name such as Europe/Berlin, or an offset such as +01:00.
  static std::optional<TimeZone> Find(const std::string& name);

  // In seconds ahead of UTC.
  int32_t OffsetAt(int64_t unix_seconds) const;
  // The moments within [begin, end) at which the offset changes.
  std::vector<int64_t> Changes(int64_t begin, int64_t end) const;

 private:
  struct Rules;

  explicit TimeZone(std::shared_ptr<const Rules> rules)
      : rules_(std::move(rules)) {}

  std::shared_ptr<const Rules> rules_;
};

// "+01:00", or "UTC" for 0.
std::string OffsetName(int32_t seconds);

}  // namespace lockstep
