#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "ulpine/array/dlpack.h"
#include "ulpine/array/safetensors.h"
#include "ulpine/array/typed.h"

namespace ulpine {
namespace {

TEST(Shape, RefusesWhatCannotExist) {
  EXPECT_THROW(Shape(F32, {-1}), InvalidInput);
  EXPECT_THROW(Shape(F32, Dims(65, 1)), InvalidInput);
  EXPECT_THROW(Shape(F32, {int64_t{1} << 40, 0, int64_t{1} << 40}), InvalidInput);
  EXPECT_THROW(Shape(F32, {2, 3}, {.minor_to_major = {0, 0}}), InvalidInput);
  EXPECT_THROW(Literal(Shape(U8, {int64_t{1} << 56})), SystemError);
}

TEST(Literal, PacksEveryWidthLowBitsFirst) {
  for (int bits = 1; bits < 8; ++bits) {
    std::vector<std::byte> bytes(201);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i * 37 + i / 5);
    const Literal packed =
        copy_to_literal({integer_type(bits, false), {201}, {1}, bytes.data(), true});
    ASSERT_EQ(packed.nbytes(), (201 * bits + 7) / 8);
    for (int64_t bit = 0; bit < 201 * bits; ++bit) {
      ASSERT_EQ((packed.data()[bit / 8] >> bit % 8) & std::byte{1},
                (bytes[bit / bits] >> bit % bits) & std::byte{1});
    }
    const Literal unpacked = unpack_codes(packed);
    for (int64_t i = 0; i < 201; ++i) {
      ASSERT_EQ(packed.code(i), std::to_integer<uint64_t>(bytes[i]) & low_bits(bits));
      ASSERT_EQ(unpacked.code(i), packed.code(i));
    }
  }
}

TEST(Literal, LayoutsDoNotChangeValues) {
  using Int4 = NativeType<S4>;
  const auto row_major = [](auto... values) { return make_literal({2, 3}, {Int4(values)...}); };
  const Literal column_major =
      row_major(1, -2, 3, -4, 5, -6).reinterpret(Shape(S4, {2, 3}, {.minor_to_major = {0, 1}}));
  EXPECT_TRUE(column_major == row_major(1, 3, 5, -2, -4, -6));
  EXPECT_FALSE(column_major == row_major(1, -2, 3, -4, 5, -6));
  EXPECT_EQ(to_vector<Int4>(column_major)[3].widen(), -2);
}

TEST(Literal, TuplesKeepTheirStructure) {
  const Literal leaf = make_literal<float>({2}, {1, 2});
  const Literal nested =
      Literal::tuple({leaf, Literal::tuple({Literal(), Literal::scalar(C64, 3)})});
  EXPECT_EQ(to_string(nested.shape()), "(f32[2], (token[], c64[]))");
  EXPECT_TRUE(Literal::from_leaves(nested.shape(), nested.leaves()) == nested);
  const Literal copy = nested.clone();
  span_of<float>(leaf)[0] = 7;
  EXPECT_FALSE(copy == nested);
  EXPECT_THROW(span_of<int32_t>(leaf), InvalidInput);
}

TEST(Dlpack, TypesMapBothWays) {
  for (const ElementType type : named_array_types()) {
    EXPECT_EQ(from_dlpack_type(to_dlpack_type(type).value()), type) << to_string(type);
  }
  EXPECT_EQ(to_dlpack_type(float_type(2, 2, 1, Specials::ieee)), std::nullopt);
  EXPECT_EQ(from_dlpack_type({dlpack::TypeCode::ieee_float, 8}), std::nullopt);
  EXPECT_EQ(from_dlpack_type({dlpack::TypeCode::signed_integer, 0}), std::nullopt);
}

// Bytes 0x10, 0x11, ... described as the test pleases, with a deleter that counts its calls.
class Producer : public testing::Test {
 protected:
  Producer() {
    for (size_t i = 0; i < bytes_.size(); ++i) bytes_[i] = 0x10 + i;
    managed_.context = &deletions_;
    managed_.deleter = [](dlpack::VersionedTensor* self) { ++*static_cast<int*>(self->context); };
    managed_.tensor = {.data = bytes_.data(),
                       .rank = 2,
                       .type = *to_dlpack_type(U8),
                       .dims = dims_.data(),
                       .strides = strides_.data()};
  }

  std::vector<uint8_t> imported_codes() {
    const Literal codes = unpack_codes(from_dlpack(&managed_).row_major());
    return to_vector<uint8_t>(codes);
  }

  std::array<uint8_t, 16> bytes_{};
  Dims dims_ = {2, 2}, strides_ = {2, 1};
  int deletions_ = 0;
  dlpack::VersionedTensor managed_;
};

using Bytes = std::vector<uint8_t>;

TEST_F(Producer, IsDeletedOnceAfterItsLastView) {
  managed_.flags = dlpack::kReadOnly;
  managed_.tensor.byte_offset = 3;
  dlpack::VersionedTensor* exported = to_dlpack(from_dlpack(&managed_, CopyPolicy::never));
  EXPECT_EQ(exported->tensor.data, &bytes_[3]);
  EXPECT_EQ(exported->flags, dlpack::kReadOnly);
  EXPECT_EQ(deletions_, 0);
  exported->deleter(exported);
  EXPECT_EQ(deletions_, 1);
}

TEST_F(Producer, IsDeletedOnceWhenRefused) {
  const dlpack::VersionedTensor valid = managed_;
  const auto refuse = [&](CopyPolicy copy = CopyPolicy::if_needed) {
    EXPECT_THROW(from_dlpack(&managed_, copy), ExchangeError);
    EXPECT_EQ(std::exchange(deletions_, 0), 1);
    managed_ = valid;
  };
  managed_.version.major = 2;
  refuse();
  managed_.tensor.device.type = 2;
  refuse();
  managed_.tensor.type.lanes = 4;
  refuse();
  for (const int32_t rank : {-1, INT32_MAX}) {
    managed_.tensor.rank = rank;
    refuse();
  }
  managed_.tensor.dims = nullptr;
  refuse();
  managed_.tensor.data = nullptr;
  refuse();
  managed_.tensor.type.bits = 0;
  refuse();
  strides_[0] = 4;
  refuse(CopyPolicy::never);
}

TEST_F(Producer, MayUseAnyStrides) {
  managed_.tensor.byte_offset = 8;
  strides_[0] = -4, strides_[1] = 0;
  EXPECT_EQ(imported_codes(), Bytes({0x18, 0x18, 0x14, 0x14}));
  managed_.tensor.strides = nullptr;
  managed_.deleter = nullptr;
  EXPECT_EQ(imported_codes(), Bytes({0x18, 0x19, 0x1a, 0x1b}));
}

TEST_F(Producer, MayPackOrPadOrPairFp4) {
  managed_.tensor.type = *to_dlpack_type(F4E2M1FN);
  EXPECT_EQ(imported_codes(), Bytes({0, 1, 1, 1}));
  managed_.flags = dlpack::kSubBytePadded;
  EXPECT_EQ(imported_codes(), Bytes({0, 1, 2, 3}));
  managed_.flags = 0;
  managed_.tensor.type.lanes = 2;
  strides_[0] = 1, strides_[1] = 2;
  EXPECT_EQ(imported_codes(), Bytes({0, 1, 2, 1, 1, 1, 3, 1}));
}

TEST(Dlpack, FlagsCopies) {
  const Literal literal = make_literal<float>({1}, {2});
  dlpack::VersionedTensor* exported = to_dlpack(literal, CopyPolicy::always);
  EXPECT_EQ(exported->flags, dlpack::kIsCopied);
  EXPECT_NE(exported->tensor.data, literal.data());
  EXPECT_TRUE(from_dlpack(exported) == literal);
}

TEST(Safetensors, WritesInPiecesAndOnlyOnCommit) {
  const std::filesystem::path folder = testing::TempDir() + "ulpine_" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  const std::string path = folder / "a.safetensors";
  const Literal half = make_literal<float>({2}, {1, 2});
  {
    SafetensorsWriter writer(path, {{"x", Shape(F32, {2, 2})}});
    writer.write("x", half);
    EXPECT_THROW(writer.commit(), InvalidInput);
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  SafetensorsWriter writer(path, {{"x", Shape(F32, {2, 2})}});
  writer.write("x", half);
  writer.write("x", half);
  EXPECT_THROW(writer.write("x", half), InvalidInput);
  writer.commit();
  EXPECT_TRUE(SafetensorsReader(path).read("x") == make_literal<float>({2, 2}, {1, 2, 1, 2}));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ulpine
