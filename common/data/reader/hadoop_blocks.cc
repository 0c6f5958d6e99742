#include "common/data/reader/hadoop_blocks.h"

#include <string>
#include <utility>

#include "arrow/buffer.h"
#include "arrow/io/transform.h"
#include "arrow/util/compression.h"

namespace lockstep {
namespace {

constexpr size_t kSizeBytes = 4;
// Hadoop's blocks have 256 KiB unless it is told otherwise.
constexpr int64_t kMaxBlockBytes = 256 << 20;

class BlockUnpacker {
 public:
  explicit BlockUnpacker(arrow::util::Codec& codec) : codec_(&codec) {}

  // An empty buffer marks the end of the stream.
  arrow::Result<std::shared_ptr<arrow::Buffer>> operator()(
      const std::shared_ptr<arrow::Buffer>& bytes) {
    if (bytes->size() == 0 && (!packed_.empty() || block_left_ > 0))
      return arrow::Status::IOError("it is cut short");
    packed_ += std::string_view(*bytes);
    std::string text;
    std::string_view rest = packed_;
    while (rest.size() >= kSizeBytes) {
      int64_t size = 0;
      for (const uint8_t byte : rest.substr(0, kSizeBytes))
        size = size << 8 | byte;
      if (size > kMaxBlockBytes) {
        return arrow::Status::IOError(
            "it is damaged, or not compressed as its name says and as Spark "
            "and Hadoop do it");
      }
      if (block_left_ == 0) {
        block_left_ = size;
        rest.remove_prefix(kSizeBytes);
        continue;
      }
      if (rest.size() < kSizeBytes + size) break;
      ARROW_RETURN_NOT_OK(Unpack(rest.substr(kSizeBytes, size), text));
      rest.remove_prefix(kSizeBytes + size);
    }
    packed_.erase(0, packed_.size() - rest.size());
    return arrow::Buffer::FromString(std::move(text));
  }

 private:
  arrow::Status Unpack(std::string_view chunk, std::string& text) {
    const size_t before = text.size();
    text.resize(before + block_left_);
    ARROW_ASSIGN_OR_RAISE(
        const int64_t written,
        codec_->Decompress(
            chunk.size(), reinterpret_cast<const uint8_t*>(chunk.data()),
            block_left_, reinterpret_cast<uint8_t*>(text.data() + before)));
    text.resize(before + written);
    block_left_ -= written;
    return arrow::Status::OK();
  }

  arrow::util::Codec* codec_;
  // The input that is not used yet. It always starts with a size.
  std::string packed_;
  // The unpacked bytes that the current block has yet to give.
  int64_t block_left_ = 0;
};

}  // namespace

TextStream UnpackHadoopBlocks(TextStream packed, arrow::util::Codec& codec) {
  return std::make_shared<arrow::io::TransformInputStream>(
      std::move(packed), BlockUnpacker(codec));
}

}  // namespace lockstep
