// A read-only view that keeps its memory alive, so that a model can point into
// its file, whether that is mapped or in memory.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/types/span.h"

namespace lockstep {

template <typename T>
class SharedSpan {
 public:
  using value_type = T;

  SharedSpan() = default;
  SharedSpan(absl::Span<const T> values, std::shared_ptr<const void> owner)
      : values_(values), owner_(std::move(owner)) {}

  // Takes over anything that has data() and size().
  template <typename Array>
  static SharedSpan Own(Array array) {
    auto owner = std::make_shared<const Array>(std::move(array));
    const absl::Span<const T> values(owner->data(), owner->size());
    return {values, std::move(owner)};
  }

  const T* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  absl::Span<const T> span() const { return values_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  absl::Span<const T> values_;
  std::shared_ptr<const void> owner_;
};

using SharedBytes = SharedSpan<char>;

inline std::string_view ViewOf(const SharedBytes& bytes) {
  return {bytes.data(), bytes.size()};
}

inline absl::Cord CordOf(const SharedBytes& bytes) {
  return absl::MakeCordFromExternal(ViewOf(bytes), [owner = bytes.owner()] {});
}

}  // namespace lockstep
