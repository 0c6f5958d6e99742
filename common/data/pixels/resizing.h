// Antialiased resizing, which gives the pixels of Pillow's Image.resize().
//
// It filters along the rows and then along the columns, in fixed point, with 8
// bits between the two passes. The filter widens by as much as the image
// shrinks. Its weights take only the four operations that IEEE 754 rounds
// exactly, so they are the same on every machine.
#pragma once

#include <cstdint>

#include "common/data/pixels/picture.h"
#include "proto/plan.pb.h"

namespace lockstep {

// One axis is resized to `size` pixels, of which `count` from `first` on are
// wanted. The others cost nothing.
struct ResizedAxis {
  int64_t size = 0;
  int64_t first = 0;
  int64_t count = size;
};

// Writes [rows.count, columns.count, channels] values. It reads all that it
// needs first, so `to` may be the memory of `from`.
void Resize(const PictureView& from, v1::Image::Filter filter, ResizedAxis rows,
            ResizedAxis columns, uint8_t* to);

}  // namespace lockstep
