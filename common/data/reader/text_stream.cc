#include "common/data/reader/text_stream.h"

#include <array>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "arrow/buffer.h"
#include "arrow/io/buffered.h"
#include "arrow/io/compressed.h"
#include "arrow/io/transform.h"
#include "arrow/util/compression.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/reader/hadoop_blocks.h"
#include "unicode/ucnv.h"

namespace lockstep {
namespace {

// The codecs that an extension can stand for. Either may be null, and .lz4 has
// both: the lz4 tool writes frames, and Spark writes Hadoop's blocks.
struct Codecs {
  arrow::util::Codec* of_stream;
  arrow::util::Codec* of_hadoop_blocks;
};

// Returns null for a file that is not compressed.
const Codecs* CodecsOf(const std::string& path) {
  using arrow::Compression;
  const auto make = [](Compression::type type) {
    return arrow::util::Codec::Create(type).ValueOrDie().release();
  };
  static const auto& codecs = *new std::map<std::string, Codecs>{
      {".gz", {make(Compression::GZIP)}},
      // This codec knows zlib's header too.
      {".deflate", {make(Compression::GZIP)}},
      {".bz2", {make(Compression::BZ2)}},
      {".zst", {make(Compression::ZSTD)}},
      {".lz4", {make(Compression::LZ4_FRAME), make(Compression::LZ4)}},
      {".snappy", {nullptr, make(Compression::SNAPPY)}}};
  const auto found = codecs.find(
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string()));
  return found == codecs.end() ? nullptr : &found->second;
}

arrow::Result<TextStream> Unpack(const FileHandle& file, const Codecs& codecs,
                                 bool remote) {
  bool in_blocks = codecs.of_hadoop_blocks != nullptr;
  if (in_blocks && codecs.of_stream) {
    // An LZ4 stream starts with the magic number of a frame or of a skippable
    // frame. Hadoop's blocks have none.
    ARROW_ASSIGN_OR_RAISE(const auto magic, file->Read(4));
    ARROW_RETURN_NOT_OK(file->Seek(0));
    const std::string_view bytes(*magic);
    in_blocks = bytes != "\x04\x22\x4D\x18" && !bytes.ends_with("\x2A\x4D\x18");
  }
  TextStream packed = file;
  if (remote) {
    // The decompressor reads little at a time, and each read is a request.
    ARROW_ASSIGN_OR_RAISE(packed,
                          arrow::io::BufferedInputStream::Create(
                              1 << 20, arrow::default_memory_pool(), packed));
  }
  if (in_blocks) return UnpackHadoopBlocks(packed, *codecs.of_hadoop_blocks);
  return arrow::io::CompressedInputStream::Make(codecs.of_stream, packed);
}

// Converts text to UTF-8, block by block. It fails at the first invalid byte,
// where ICU by default would put in a substitute.
class Transcoder {
 public:
  explicit Transcoder(const std::string& encoding)
      : encoding_(encoding),
        from_(ucnv_open(encoding.c_str(), &error_)),
        to_(ucnv_open("UTF-8", &error_)) {
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr,
                        nullptr, nullptr, &error_);
  }

  bool ok() const { return U_SUCCESS(error_); }

  // An empty block marks the end of the text.
  arrow::Result<std::shared_ptr<arrow::Buffer>> Convert(
      std::string_view bytes) {
    std::string text(4 * bytes.size() + 16, '\0');
    char* written = text.data();
    const char* read = bytes.empty() ? "" : bytes.data();
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &written,
                   written + text.size(), &read, read + bytes.size(),
                   pivot_.data(), &pivot_read_, &pivot_written_,
                   pivot_.data() + pivot_.size(), /*reset=*/false,
                   /*flush=*/bytes.empty(), &error_);
    if (!ok()) {
      return arrow::Status::Invalid("it is not ", encoding_,
                                    " text; correct data.csv.encoding");
    }
    text.resize(written - text.data());
    return arrow::Buffer::FromString(std::move(text));
  }

 private:
  const std::string encoding_;
  UErrorCode error_ = U_ZERO_ERROR;
  const icu::LocalUConverterPointer from_;
  const icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_;
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

absl::Status CopyText(arrow::io::InputStream& text, const std::string& path,
                      const Interrupted& interrupted, ScratchFile& copy) {
  for (int64_t offset = 0; !interrupted();) {
    const auto bytes = text.Read(kMaxCsvRowBytes);
    if (!bytes.ok()) return TextError(path, bytes.status());
    if ((*bytes)->size() == 0) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(copy.Write(offset, std::string_view(**bytes)));
    offset += (*bytes)->size();
  }
  return absl::CancelledError();
}

}  // namespace

bool IsCompressed(const std::string& path) { return CodecsOf(path) != nullptr; }

absl::StatusOr<TextStream> OpenText(const Storage& storage,
                                    const v1::DataFile& file,
                                    const std::string& encoding) {
  ABSL_ASSIGN_OR_RETURN(const FileHandle handle, storage.Open(file));
  TextStream text = handle;
  if (const Codecs* const codecs = CodecsOf(file.path())) {
    const arrow::Status status =
        Unpack(handle, *codecs, storage.IsRemote(file)).Value(&text);
    if (!status.ok()) return TextError(file.path(), status);
  }
  if (encoding.empty()) return text;
  auto transcoder = std::make_shared<Transcoder>(encoding);
  if (!transcoder->ok()) {
    return BadInput(
        "data.csv.encoding: %s is unknown; use a name such as windows-1252, "
        "latin-1, utf-16 or shift_jis",
        Quoted(encoding));
  }
  return std::make_shared<arrow::io::TransformInputStream>(
      text, [transcoder](const std::shared_ptr<arrow::Buffer>& bytes) {
        return transcoder->Convert(std::string_view(*bytes));
      });
}

absl::StatusOr<TextStream> OpenTextRange(const Storage& storage,
                                         const v1::DataFile& file,
                                         const std::string& encoding,
                                         int64_t begin, int64_t end,
                                         const Interrupted& interrupted) {
  if (begin == 0 && end == 0) return OpenText(storage, file, encoding);
  const auto copy = [&](ScratchFile& scratch) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const TextStream text,
                          OpenText(storage, file, encoding));
    return CopyText(*text, file.path(), interrupted, scratch);
  };
  ABSL_ASSIGN_OR_RETURN(const FileHandle text,
                        IsCompressed(file.path()) || !encoding.empty()
                            ? storage.OpenCached(file, copy)
                            : storage.Open(file));
  if (end == 0) end = text->GetSize().ValueOr(0);
  if (end < begin) return storage.ChangedError(file);
  return *arrow::io::RandomAccessFile::GetStream(text, begin, end - begin);
}

absl::Status TextError(const std::string& path, const arrow::Status& status) {
  ABSL_RETURN_IF_ERROR(FetchError(status));
  return BadInput("cannot read %s: %s", path, Printable(status.message()));
}

}  // namespace lockstep
