#include "support/npz.h"

#include "fixtures/errors.h"
#include "fixtures/folder.h"

namespace ingot {
namespace {

std::string npy(const std::string& type, const std::string& fortran, const std::string& shape,
                const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} + header + data;
}

class Npz : public ::testing::Test {
 protected:
  Array read(const std::string& contents) const { return read_arrays(folder.write("a.npz", contents)).at(0); }

  fixtures::Folder folder;
};

TEST_F(Npz, ReadsWhatItWrote) {
  const std::vector<Array> arrays = {{"matrix", "int16", {2, 1}, Bytes::own(std::string("abcd"))},
                                     {"scalar", "uint8", {}, Bytes::own(std::string("a"))},
                                     {"empty", "float32", {0}, {}}};
  OutputFile file(folder / "a.npz");
  write_npz(arrays, file);
  file.commit();
  const std::vector<Array> back = read_arrays(folder / "a.npz");
  ASSERT_EQ(back.size(), arrays.size());
  for (size_t i = 0; i < back.size(); ++i) {
    EXPECT_EQ(std::tie(back[i].name, back[i].dtype, back[i].shape),
              std::tie(arrays[i].name, arrays[i].dtype, arrays[i].shape));
    EXPECT_EQ(as_text(back[i].data), as_text(arrays[i].data));
  }

  std::string whole = folder.read("a.npz");
  EXPECT_ERROR(UserError, read(whole.substr(0, whole.size() / 2)), "a.npz");
  whole[whole.find("abcd")] = 'x';
  EXPECT_ERROR(UserError, read(whole), "CRC");
}

TEST_F(Npz, UndoesByteOrderAndColumnOrder) {
  EXPECT_EQ(as_text(read(npy(">i2", "True", "(2, 3)", "AaDdBbEeCcFf")).data), "aAbBcCdDeEfF");
}

TEST_F(Npz, RefusesWhatIsNotAnArrayOfNumbers) {
  EXPECT_ERROR(UserError, read(npy("|O", "False", "(1,)", "pickled")), "type '|O'");
  EXPECT_ERROR(UserError, read(npy("<f4", "False", "(3,)", "short")), "truncated");
  EXPECT_ERROR(UserError, read(npy("<f4", "False", "(4294967296, 4294967296)", "")), "damaged");
  EXPECT_ERROR(UserError, read(npy("<f4", "False", "(-1,)", "")), "damaged");
  EXPECT_ERROR(UserError, read("1,2,3\n4,5,6\n"), "numpy.savez");
}

}  // namespace
}  // namespace ingot
