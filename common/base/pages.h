// Host memory for a model's state, which may take most of a machine.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace lockstep {

// Owns zeroed memory. If it is large, each page takes room only once it has
// been written, and can be given back on its own. So a large state can move
// from one to another without ever being there twice.
class Pages {
 public:
  Pages() = default;
  // Throws std::bad_alloc, as a container would.
  explicit Pages(size_t bytes);

  char* data() const { return data_.get(); }
  size_t size() const { return data_ ? data_.get_deleter().bytes : 0; }
  std::string_view view() const { return {data(), size()}; }

  // May give back the pages that lie wholly in `part`, whose contents are lost.
  // It ignores memory that is not its own.
  void Release(std::string_view part) const;

 private:
  struct Free {
    size_t bytes;
    void operator()(char* data) const;
  };

  std::unique_ptr<char, Free> data_;
};

// Pages that hold floats.
class FloatPages {
 public:
  using value_type = float;

  FloatPages() = default;
  explicit FloatPages(size_t count) : pages_(count * sizeof(float)) {}
  static FloatPages CopyOf(absl::Span<const float> values);

  float* data() const { return reinterpret_cast<float*>(pages_.data()); }
  size_t size() const { return pages_.size() / sizeof(float); }
  bool empty() const { return size() == 0; }
  float& operator[](size_t i) const { return data()[i]; }
  absl::Span<float> span() const { return {data(), size()}; }

 private:
  Pages pages_;
};

// Is told of memory that will not be read again.
using Releaser = absl::FunctionRef<void(std::string_view)>;
inline void ReleaseNothing(std::string_view /*part*/) {}

// Copies `from` to `to`, and releases it as it goes.
void MoveFloats(absl::Span<const float> from, float* to, Releaser release);

// Whether none is NaN or infinite.
bool AllFinite(absl::Span<const float> values);

template <typename T>
std::string_view BytesOf(absl::Span<T> values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

}  // namespace lockstep
