#include "driver/back_end_libraries.h"

#include "support/error.h"

#ifdef INGOT_DNNL_LIBRARY
#define INGOT_DNNL_BYTES ".incbin \"" INGOT_DNNL_LIBRARY "\""
#else
#define INGOT_DNNL_BYTES ""
#endif

asm(R"(
  .pushsection .rodata
  .balign 16
kDnnlLibraryBegin:
  )" INGOT_DNNL_BYTES R"(
kDnnlLibraryEnd:
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const std::byte kDnnlLibraryBegin[];
extern "C" [[gnu::visibility("hidden")]] const std::byte kDnnlLibraryEnd[];

namespace ingot::driver {

package::ExternLibrary library_of_back_end(std::string_view name) {
  INGOT_CHECK(name == "dnnl");
  const Bytes image(nullptr, std::span(&kDnnlLibraryBegin[0], &kDnnlLibraryEnd[0]));
  if (image.size() == 0) {
    refuse(
        "this ingot was built without oneDNN; install Debian's libdnnl-dev and build it again, or use "
        "--target llvm");
  }
  return {"oneDNN", "install oneDNN, or compile the model with --target llvm alone", image};
}

}  // namespace ingot::driver
