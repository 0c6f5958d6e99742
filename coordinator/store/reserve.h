// A file that holds some room on the disk. It is given up when the disk is
// full, so that the journal can still record the `delete` that frees more.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

namespace lockstep::coordinator {

// Not thread-safe.
class Reserve {
 public:
  explicit Reserve(std::filesystem::path path) : path_(std::move(path)) {}
  ~Reserve() { Refill(); }

  // Grows the file to its full size, or as far as there is room. This is cheap
  // if it is full already.
  void Refill() const;
  void Release() const;
  // Refills it, and returns whether that leaves room for a coordinator's start.
  bool HasRoomBeside() const;

 private:
  // Returns whether the file now has `bytes`.
  bool Grow(int64_t bytes) const;

  const std::filesystem::path path_;
};

}  // namespace lockstep::coordinator
