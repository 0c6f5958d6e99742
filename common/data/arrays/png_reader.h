// libpng's reader, for a PNG image that is in memory.
#pragma once

#include <csetjmp>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/base/messages.h"
#include "common/base/shape.h"
#include "png.h"

namespace lockstep {

// libpng reports an error by longjmp, which skips destructors. So the methods
// that call it have no local that needs one. They return false on an error.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    png_set_read_fn(png_, this, Supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // The rows will have no palette, and at least 8 bits for each value.
  // `transform` asks libpng for any other changes.
  bool ReadHeader(absl::FunctionRef<void(png_structp, png_infop)> transform) {
    if (setjmp(png_jmpbuf(png_))) return false;
    png_read_info(png_, info_);
    png_set_expand(png_);
    transform(png_, info_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    return true;
  }
  // With `late_exif`, it also reads the chunks that follow the rows.
  bool ReadRows(png_bytepp rows, bool late_exif = false) {
    if (setjmp(png_jmpbuf(png_))) return false;
    png_read_image(png_, rows);
    png_read_end(png_, late_exif ? info_ : nullptr);
    return true;
  }

  Shape shape() const {
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_),
            png_get_channels(png_, info_)};
  }
  int value_bytes() const { return png_get_bit_depth(png_, info_) / 8; }
  // The image's EXIF data. Empty if it has none.
  std::string_view exif() const {
    png_uint_32 size = 0;
    png_bytep bytes = nullptr;
    png_get_eXIf_1(png_, info_, &size, &bytes);
    return {reinterpret_cast<const char*>(bytes), size};
  }
  absl::Status Error() const {
    return BadInput("is a damaged PNG image (%s); write it again",
                    Printable(error_));
  }

 private:
  static void Supply(png_structp png, png_bytep bytes, size_t size) {
    std::string_view& unread =
        static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(bytes), size));
  }
  static void Fail(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  std::string_view unread_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace lockstep
