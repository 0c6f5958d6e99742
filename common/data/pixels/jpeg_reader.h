// libjpeg's reader, for a JPEG image that is in memory.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/shape.h"
#include "jpeglib.h"

namespace lockstep {

// It uses the exact integer transform, whose result is the same on every
// instruction set.
//
// libjpeg reports an error by longjmp, which skips destructors. So the methods
// that call it have no local that needs one. They return false on an error.
class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes);
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  // With `small`, the rows are those of an eighth of the size. All the data is
  // still read.
  bool ReadHeader(bool small);
  // `values` has room for shape().
  bool ReadRows(uint8_t* values);

  // Of the image at its full size.
  int64_t pixels() const {
    return int64_t{jpeg_.image_height} * jpeg_.image_width;
  }
  // The channels are grey, RGB, or CMYK as Adobe stores it: 255 for no ink.
  Shape shape() const {
    return {jpeg_.output_height, jpeg_.output_width, jpeg_.output_components};
  }
  // The image's EXIF data. Empty if it has none.
  std::string_view exif() const;
  absl::Status Error() const;

 private:
  [[noreturn]] static void Fail(j_common_ptr jpeg);
  static void Warn(j_common_ptr jpeg, int level);
  static void LimitScans(j_common_ptr jpeg);

  const std::string_view bytes_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf on_error_ = {};
  char error_[JMSG_LENGTH_MAX] = {};
};

}  // namespace lockstep
