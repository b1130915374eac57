#include "package/package.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "package/manifest.h"
#include "runtime/format.h"
#include "support/archive.h"
#include "support/error.h"

namespace ingot::package {

std::vector<Bytes> lay_out(std::vector<WeightPiece> pieces, int64_t total) {
  std::erase_if(pieces, [](const WeightPiece& piece) { return piece.data.size() == 0; });
  std::ranges::sort(pieces, {}, &WeightPiece::offset);
  pieces.push_back({.offset = total});
  std::vector<Bytes> blob;
  int64_t end = 0;
  for (const WeightPiece& piece : pieces) {
    INGOT_CHECK(piece.offset >= end);
    blob.push_back(Bytes::own(std::vector<std::byte>(piece.offset - end)));
    blob.push_back(piece.data);
    end = piece.offset + static_cast<int64_t>(piece.data.size());
  }
  return blob;
}

void write(const Contents& contents, OutputFile& file) {
  ArchiveWriter archive(file, ArchiveWriter::Format::Tar);
  std::string checksums;
  const auto add = [&](std::string_view name, const std::vector<Bytes>& pieces) {
    runtime::Checksum checksum;
    for (const Bytes& piece : pieces) checksum.add(piece.view());
    checksums += checksum.line(name);
    archive.add(name, pieces);
  };
  add(runtime::kManifestMember, {Bytes::own(to_text(to_json(contents.manifest)))});
  if (contents.graph) {
    add(runtime::kGraphLibraryMember, {contents.library});
    add(runtime::kGraphMember, {Bytes::own(contents.graph->json)});
    add(runtime::kParametersMember, contents.graph->parameters);
  } else {
    const runtime::Manifest& manifest = contents.manifest;
    add(runtime::kLibraryMember, {contents.library});
    add(runtime::kWeightsMember,
        manifest.links_weights ? std::vector<Bytes>() : lay_out(contents.weights, manifest.weight_bytes));
  }
  nlohmann::ordered_json externs;
  for (const ExternLibrary& library : contents.externs) {
    const std::string member = fmt::format("extern{}.so", externs.size());
    add(member, {library.image});
    externs.push_back({{"member", member},
                       {"name", library.name},
                       {"remedy", library.remedy},
                       {"functions", library.functions}});
  }
  if (!externs.empty()) add(runtime::kExternsMember, {Bytes::own(to_text(externs))});
  if (!contents.plan.empty()) add(kPlanMember, {Bytes::own(contents.plan)});
  archive.add(runtime::kChecksumsMember, {Bytes::own(std::move(checksums))});
  archive.finish();
}

}  // namespace ingot::package
