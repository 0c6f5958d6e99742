// Turns a photograph upright. A camera stores the pixels as its sensor had
// them, and notes in the EXIF data how it was held.
#pragma once

#include <string_view>

#include "common/data/pixels/picture.h"

namespace lockstep {

// EXIF's orientation, from 1 to 8. `exif` starts with its TIFF header. Data
// that is absent or damaged gives 1, which is upright.
int OrientationOf(std::string_view exif);

Picture Upright(Picture stored, int orientation);

}  // namespace lockstep
