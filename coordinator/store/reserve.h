#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

namespace lockstep::coordinator {

// A file that holds room on the disk, so that a full disk can still record the
// `delete` that frees it. On destruction it takes back what it can.
class Reserve {
 public:
  explicit Reserve(std::filesystem::path path) : path_(std::move(path)) {}
  ~Reserve() { Refill(); }

  // Takes as much of its size as is free. Cheap if it has it all.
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
