// Loops to machine code, by LLVM and lld. No header outside this folder sees theirs.
#pragma once

#include <string>
#include <vector>

#include "emit/native/exports.h"
#include "ir/loops.h"
#include "support/bytes.h"
#include "support/progress.h"
#include "target/target.h"

namespace ingot::emit {

struct Listings {
  bool llvm = false;
  bool assembly = false;
};

struct NativeCode {
  std::vector<std::string> objects;  ///< ELF
  std::string llvm;                  ///< the listings that were asked for
  std::string assembly;
};

/// Compiles a legalised program to the interface of ingot/abi.h.
NativeCode compile_native(const ir::Program& program, const target::Target& target, Listings listings,
                          Progress& progress, const Exports& exports = {});

/// An object from the text of LLVM IR, for the baseline CPU of the target's architecture.
std::string compile_glue(const std::string& text, const target::Target& full);

/// A shared library that depends on nothing.
Bytes link_library(const std::vector<std::string>& objects);

}  // namespace ingot::emit
