// The parts of link.h that read and edit ELF files without the linker.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ObjCopy/CommonConfig.h>
#include <llvm/ObjCopy/ELF/ELFConfig.h>
#include <llvm/ObjCopy/ELF/ELFObjcopy.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <cstring>

#include "emit/native/link.h"
#include "support/error.h"
#include "support/files.h"

namespace ingot::emit {
namespace {

using Elf = llvm::object::ELF64LEFile;

template <class Value>
Value checked(llvm::Expected<Value> value) {
  if (!value) refuse("its code is not a usable ELF file: {}", toString(value.takeError()));
  return std::move(*value);
}

}  // namespace

std::optional<ElfKind> kind_of_elf(const Bytes& file, const std::string& triple) {
  const auto elf =
      llvm::expectedToOptional(llvm::object::ObjectFile::createELFObjectFile({as_text(file), ""}));
  if (!elf || (*elf)->getArch() != llvm::Triple(triple).getArch()) return {};
  const uint16_t type = llvm::cast<llvm::object::ELFObjectFileBase>(**elf).getEType();
  if (type == llvm::ELF::ET_REL) return ElfKind::Object;
  return type == llvm::ELF::ET_DYN ? std::optional(ElfKind::Shared) : std::nullopt;
}

bool exports_function(const Bytes& library, std::string_view name) {
  const auto file = checked(llvm::object::ObjectFile::createELFObjectFile({as_text(library), ""}));
  for (const auto& symbol : llvm::cast<llvm::object::ELFObjectFileBase>(*file).getDynamicSymbolIterators()) {
    const uint8_t type = symbol.getELFType();
    if (std::string_view(checked(symbol.getName())) == name &&
        (type == llvm::ELF::STT_FUNC || type == llvm::ELF::STT_GNU_IFUNC) &&
        (checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) == 0) {
      return true;
    }
  }
  return false;
}

Bytes keep_global(const Bytes& object, const std::vector<std::string>& symbols) {
  namespace objcopy = llvm::objcopy;
  const auto file = checked(llvm::object::ObjectFile::createELFObjectFile({as_text(object), ""}));
  objcopy::CommonConfig edits;
  for (const std::string& symbol : symbols) {
    llvm::cantFail(edits.SymbolsToKeepGlobal.addMatcher(objcopy::NameOrPattern::create(
        symbol, objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  }
  std::string edited;
  llvm::raw_string_ostream stream(edited);
  if (llvm::Error error = objcopy::elf::executeObjcopyOnBinary(
          edits, {}, llvm::cast<llvm::object::ELFObjectFileBase>(*file), stream)) {
    refuse("its symbols cannot be hidden: {}", toString(std::move(error)));
  }
  return Bytes::own(std::move(edited));
}

// A section may lie anywhere in the file, so its header can point past the old end.
Pieces fill_section(const Bytes& object, std::string_view section, Pieces contents) {
  const Elf file = checked(Elf::create(as_text(object)));
  const auto headers = checked(file.sections());
  const auto* found = std::ranges::find_if(headers, [&](const Elf::Elf_Shdr& header) {
    return std::string_view(checked(file.getSectionName(header))) == section;
  });
  INGOT_CHECK(found != headers.end());

  std::string head(as_text(object));
  head.resize(llvm::alignTo(head.size(), found->sh_addralign));
  Elf::Elf_Shdr header = *found;
  header.sh_offset = head.size();
  header.sh_size = 0;
  for (const Bytes& piece : contents) header.sh_size += piece.size();
  std::memcpy(&head[reinterpret_cast<const std::byte*>(found) - object.data()], &header, sizeof header);
  contents.insert(contents.begin(), Bytes::own(std::move(head)));
  return contents;
}

Image load_image(const Bytes& library, std::string_view entry) {
  const Elf file = checked(Elf::create(as_text(library)));
  Image image;
  for (const Elf::Elf_Phdr& segment : checked(file.program_headers())) {
    if (segment.p_type != llvm::ELF::PT_LOAD) continue;
    const llvm::StringRef contents = llvm::toStringRef(checked(file.getSegmentContents(segment)));
    image.bytes.resize(std::max<size_t>(image.bytes.size(), segment.p_vaddr + segment.p_memsz));
    image.bytes.replace(segment.p_vaddr, contents.size(), contents);
  }
  for (const Elf::Elf_Shdr& section : checked(file.sections())) {
    if (section.sh_type == llvm::ELF::SHT_RELA) refuse("its code needs a dynamic linker");
    if (section.sh_type != llvm::ELF::SHT_DYNSYM) continue;
    const llvm::StringRef names = checked(file.getStringTableForSymtab(section));
    for (const Elf::Elf_Sym& symbol : checked(file.symbols(&section))) {
      if (std::string_view(checked(symbol.getName(names))) == entry) {
        image.entry = static_cast<int64_t>(symbol.st_value);
      }
    }
  }
  if (image.entry == 0) refuse("its code lacks {}", entry);
  return image;
}

}  // namespace ingot::emit
