// Weights that are stored otherwise than as one element after another.
#pragma once

#include <vector>

#include "import/tflite/schema_generated.h"
#include "support/bytes.h"

namespace ingot::import::tflite {

/// An int8 for each half of each byte, the lower first.
Bytes unpack_int4(const Bytes& packed);

/// All the elements of a sparse tensor, in row-major order, given those that are stored.
Bytes densify(const Bytes& stored, const schema::Sparsity& sparsity, const std::vector<int>& shape,
              int element_bytes);

}  // namespace ingot::import::tflite
