#include "worker/net/shared_queue.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <string>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "common/base/random_id.h"
#include "common/protocol/reducer.h"

namespace lockstep::worker {
namespace {

constexpr size_t kSlots = 512;
// Only the pages that have held a message take memory.
constexpr uint64_t kQueueBytes = 64 << 20;
constexpr uint64_t kCacheLine = 64;

std::string MemoryName(const v1::SharedMemory& offer) {
  return "lockstep-" + offer.id();
}

// Empty if there is no such link.
std::string TargetOf(const std::string& link) {
  std::error_code absent;
  return std::filesystem::read_symlink(link, absent);
}

// Whether a descriptor's link in /proc leads to the memory on offer.
bool LeadsTo(const std::string& link, const v1::SharedMemory& offer) {
  return TargetOf(link) == "/memfd:" + MemoryName(offer) + " (deleted)";
}

v1::SumChunk& SumIn(v1::PeerMessage& message) {
  return message.has_part() ? *message.mutable_part() : *message.mutable_sum();
}

}  // namespace

// The memory starts as zeros, which make an empty queue.
class SharedMapping {
 public:
  // Describes one message. Its floats come first, and then the rest of it.
  struct alignas(kCacheLine) Slot {
    enum State : uint32_t { kFree, kSent, kTaken, kDropped };

    uint64_t bytes() const { return float_bytes + other_bytes; }

    std::atomic<State> state;
    uint64_t offset;
    uint64_t float_bytes;
    uint64_t other_bytes;
  };

  struct Layout {
    std::atomic<bool> opened;
    std::atomic<bool> sleeping;
    Slot slots[kSlots];  // Used in turn.
    char bytes[kQueueBytes];
  };

  // Null if it fails.
  static std::shared_ptr<SharedMapping> Of(int descriptor) {
    void* const data = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE,
                            MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) return nullptr;
    return std::make_shared<SharedMapping>(*static_cast<Layout*>(data));
  }

  explicit SharedMapping(Layout& layout) : layout_(layout) {}
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;
  ~SharedMapping() { munmap(&layout_, sizeof(Layout)); }

  Layout& layout() const { return layout_; }

 private:
  Layout& layout_;
};

using Layout = SharedMapping::Layout;
using Slot = SharedMapping::Slot;

std::unique_ptr<SharedOutbox> SharedOutbox::Create() {
  v1::SharedMemory offer;
  offer.set_process(getpid());
  offer.set_id(RandomId());
  const int descriptor = memfd_create(MemoryName(offer).c_str(), MFD_CLOEXEC);
  if (descriptor < 0) return nullptr;
  offer.set_file_descriptor(descriptor);
  if (ftruncate(descriptor, sizeof(Layout)) == 0) {
    if (auto mapping = SharedMapping::Of(descriptor))
      return absl::WrapUnique(new SharedOutbox(offer, std::move(mapping)));
  }
  close(descriptor);
  return nullptr;
}

SharedOutbox::SharedOutbox(v1::SharedMemory offer,
                           std::shared_ptr<SharedMapping> mapping)
    : offer_(std::move(offer)), mapping_(std::move(mapping)) {}

SharedOutbox::~SharedOutbox() { close(offer_.file_descriptor()); }

std::optional<uint64_t> SharedOutbox::FindRoom(uint64_t bytes) {
  Layout& layout = mapping_->layout();
  std::erase_if(in_use_, [&](const auto& entry) {
    std::atomic<Slot::State>& state = layout.slots[entry.second].state;
    if (state != Slot::kDropped) return false;
    state.store(Slot::kFree, std::memory_order_relaxed);
    return true;
  });
  uint64_t free = 0;
  for (const auto& [offset, slot] : in_use_) {
    if (free + bytes <= offset) break;
    free = offset + (layout.slots[slot].bytes() / kCacheLine + 1) * kCacheLine;
  }
  if (free + bytes > kQueueBytes) return std::nullopt;
  return free;
}

bool SharedOutbox::Send(v1::PeerMessage& message) {
  Layout& layout = mapping_->layout();
  if (!layout.opened) return false;
  v1::SumChunk& sum = SumIn(message);
  const absl::Cord floats = sum.gradient();
  sum.clear_gradient();
  const uint64_t other_bytes = message.ByteSizeLong();
  const std::optional<uint64_t> offset = FindRoom(floats.size() + other_bytes);
  Slot& slot = layout.slots[sent_ % kSlots];
  if (!offset || slot.state != Slot::kFree) {
    sum.set_gradient(floats);
    return false;
  }
  char* const place = layout.bytes + *offset;
  CopyFromCord(
      floats, {reinterpret_cast<float*>(place), floats.size() / sizeof(float)});
  std::ignore = message.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(place + floats.size()));
  slot.offset = *offset;
  slot.float_bytes = floats.size();
  slot.other_bytes = other_bytes;
  slot.state = Slot::kSent;
  in_use_[*offset] = sent_++ % kSlots;
  return true;
}

bool SharedOutbox::TakeSleeper() {
  std::atomic<bool>& sleeping = mapping_->layout().sleeping;
  return sleeping && sleeping.exchange(false);
}

std::unique_ptr<SharedInbox> SharedInbox::Open(const v1::SharedMemory& offer) {
  const std::string process = absl::StrCat("/proc/", offer.process());
  const std::string path =
      absl::StrCat(process, "/fd/", offer.file_descriptor());
  // On another host these numbers name some other file, which must not even be
  // opened. A network namespace stands for a host of its own.
  if (!LeadsTo(path, offer) ||
      TargetOf(process + "/ns/net") != TargetOf("/proc/self/ns/net"))
    return nullptr;
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  const absl::Cleanup closer = [&] { close(descriptor); };
  // The sender may have closed it meanwhile, and used the number again.
  struct stat status = {};
  if (!LeadsTo(absl::StrCat("/proc/self/fd/", descriptor), offer) ||
      fstat(descriptor, &status) != 0 || status.st_uid != geteuid() ||
      status.st_size != sizeof(Layout))
    return nullptr;
  std::shared_ptr<SharedMapping> mapping = SharedMapping::Of(descriptor);
  if (!mapping) return nullptr;
  mapping->layout().sleeping = true;
  mapping->layout().opened = true;
  return absl::WrapUnique(new SharedInbox(std::move(mapping)));
}

std::optional<v1::PeerMessage> SharedInbox::Take() {
  Layout& layout = mapping_->layout();
  Slot& slot = layout.slots[taken_ % kSlots];
  if (slot.state != Slot::kSent) return std::nullopt;
  ++taken_;
  slot.state = Slot::kTaken;
  const std::string_view bytes =
      std::string_view(layout.bytes, kQueueBytes)
          .substr(std::min(slot.offset, kQueueBytes));
  const std::string_view floats = bytes.substr(0, slot.float_bytes);
  v1::PeerMessage message;
  // A message of no kind does no harm, and the run then ends as a stalled one.
  if (!message.ParseFromString(bytes.substr(floats.size(), slot.other_bytes)))
    message.Clear();
  const absl::Cord gradient = absl::MakeCordFromExternal(
      floats, [mapping = mapping_, &slot] { slot.state = Slot::kDropped; });
  if (message.has_part() || message.has_sum())
    SumIn(message).set_gradient(gradient);
  return message;
}

void SharedInbox::SetSleeping(bool sleeping) {
  mapping_->layout().sleeping = sleeping;
}

}  // namespace lockstep::worker
