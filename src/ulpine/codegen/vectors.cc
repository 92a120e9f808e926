#include "ulpine/codegen/vectors.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <bit>

namespace ulpine::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

constexpr llvm::Align kUnaligned;
constexpr llvm::Align kCacheLine = llvm::Align::Constant<64>();
// A table that takes more permutes than this is quicker to read from memory.
constexpr int kMaxPermutes = 4;

int lane_bits_of(const Value* value) {
  return static_cast<int>(value->getType()->getScalarSizeInBits());
}

}  // namespace

llvm::Type* VectorBuilder::vector_of(llvm::Type* scalar, int lanes) {
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

int VectorBuilder::lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

Value* VectorBuilder::lane(Value* value, int index) {
  return lanes_of(value) == 1 ? value : CreateExtractElement(value, index);
}

Value* VectorBuilder::shuffle(Value* a, Value* b, int lanes,
                              const std::function<int(int)>& source) {
  const int width = lanes_of(a);
  if (lanes == 1) return lane(source(0) < width ? a : b, source(0) % width);
  const auto as_vector = [&](Value* value) {
    return width == 1 ? CreateVectorSplat(1, value) : value;
  };
  llvm::SmallVector<int, 64> mask;
  for (int i = 0; i < lanes; ++i) mask.push_back(source(i));
  if (has_masks() && llvm::ShuffleVectorInst::isDeInterleaveMaskOfFactor(mask, 2)) {
    const int bits = lane_bits_of(a);
    if (bits == 1) {
      // LLVM would move a mask register's bits one by one.
      const auto bytes = [&](Value* x) {
        return x ? CreateSExt(x, vector_of(getInt8Ty(), width)) : x;
      };
      return CreateIsNeg(shuffle(bytes(a), bytes(b), lanes, source));
    }
    if (b != nullptr && bits > 8 && lanes == width && lanes * bits == 512)
      return permute_two(a, b, mask);
  }
  if (b == nullptr) return CreateShuffleVector(as_vector(a), mask);
  return CreateShuffleVector(as_vector(a), as_vector(b), mask);
}

// Transposes and sums across lanes are trees of such shuffles. LLVM would spend half of their
// compile time trying to merge each with those above it, and find nothing better.
Value* VectorBuilder::permute_two(Value* a, Value* b, llvm::ArrayRef<int> mask) {
  llvm::IntegerType* integer = getIntNTy(lane_bits_of(a));
  llvm::SmallVector<llvm::Constant*, 32> indices;
  for (const int lane : mask) indices.push_back(llvm::ConstantInt::get(integer, lane));
  Value* hidden = hide(llvm::ConstantVector::get(indices));
  llvm::Type* type = hidden->getType();
  const intrinsic::ID permute = find_permute(lane_bits_of(a), 2 * lanes_of(a))->intrinsic;
  return CreateBitCast(
      CreateIntrinsic(type, permute, {CreateBitCast(a, type), hidden, CreateBitCast(b, type)}),
      a->getType());
}

Value* VectorBuilder::hide(Value* constant) {
  Value*& hidden = hidden_[constant];
  if (hidden == nullptr) {
    llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
    hidden = llvm::IRBuilder<>(&entry, entry.begin())
                 .Insert(new llvm::BitCastInst(constant, constant->getType()));
  }
  return hidden;
}

Value* VectorBuilder::slice(Value* value, int first, int count) {
  const int width = lanes_of(value);
  if (first % width == 0 && count == width) return value;
  return shuffle(value, nullptr, count, [&](int i) { return (first + i) % width; });
}

Value* VectorBuilder::in_pieces(int lanes, int step, const std::function<Value*(int)>& piece) {
  if (lanes <= step) return slice(piece(0), 0, lanes);
  Value* low = in_pieces(lanes / 2, step, piece);
  Value* high = in_pieces(lanes / 2, step, [&](int first) { return piece(lanes / 2 + first); });
  return shuffle(low, high, lanes, std::identity());
}

llvm::AllocaInst* VectorBuilder::stack_slot(llvm::Type* type) {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  slot->setAlignment(std::min(slot->getAlign(), kCacheLine));
  return slot;
}

Value* VectorBuilder::beside(Value* value, const std::function<Value*()>& build) {
  const InsertPointGuard guard(*this);
  if (auto* definition = llvm::dyn_cast<llvm::Instruction>(value)) {
    SetInsertPoint(definition->getParent(), std::next(definition->getIterator()));
  }
  return build();
}

Value* VectorBuilder::with_lanes_of(llvm::Type* scalar, Value* value) {
  const auto lanes = value->getType()->getPrimitiveSizeInBits() / scalar->getScalarSizeInBits();
  return beside(value,
                [&] { return CreateBitCast(value, vector_of(scalar, static_cast<int>(lanes))); });
}

Value* VectorBuilder::read_only(llvm::Constant* contents) {
  auto* global = new llvm::GlobalVariable(*GetInsertBlock()->getModule(), contents->getType(), true,
                                          llvm::GlobalValue::PrivateLinkage, contents);
  global->setAlignment(kCacheLine);
  return global;
}

// On x86, LLVM makes a branch of one condition for all lanes, and the data may not be predictable.
Value* VectorBuilder::select(Value* condition, Value* if_true, Value* if_false) {
  const int lanes = lanes_of(if_true);
  if (lanes_of(condition) < lanes) {
    llvm::Type* integer = getIntNTy(std::max(lane_bits_of(if_true), 8));
    condition = CreateIsNeg(beside(
        condition, [&] { return CreateVectorSplat(lanes, CreateSExt(condition, integer)); }));
  }
  return CreateSelect(condition, if_true, if_false);
}

std::optional<VectorBuilder::Permute> VectorBuilder::find_permute(int lane_bits,
                                                                  int entries) const {
  const auto on_avx512 = [&](intrinsic::ID one_table, intrinsic::ID two_tables) {
    const int lanes = 512 / lane_bits;
    if (entries <= lanes) return Permute{one_table, lanes, lanes};
    return Permute{two_tables, lanes, 2 * lanes, 2};
  };
  const auto on_bytes = [](intrinsic::ID id, int lanes, int tables = 1) {
    return Permute{id, lanes, 16 * tables, tables, false, false};
  };
  switch (isa_) {
    case Isa::portable: break;
    case Isa::sse4:
      if (lane_bits == 8) return on_bytes(intrinsic::x86_ssse3_pshuf_b_128, 16);
      break;
    case Isa::avx2:
      if (lane_bits == 8) return on_bytes(intrinsic::x86_avx2_pshuf_b, 32);
      if (lane_bits == 32) return Permute{intrinsic::x86_avx2_permd, 8, 8};
      break;
    case Isa::avx512_vbmi:
      if (lane_bits == 8) {
        return on_avx512(intrinsic::x86_avx512_permvar_qi_512,
                         intrinsic::x86_avx512_vpermi2var_qi_512);
      }
      [[fallthrough]];
    case Isa::avx512:
      if (lane_bits == 8) return on_bytes(intrinsic::x86_avx512_pshuf_b_512, 64);
      if (lane_bits == 16) {
        return on_avx512(intrinsic::x86_avx512_permvar_hi_512,
                         intrinsic::x86_avx512_vpermi2var_hi_512);
      }
      if (lane_bits == 32) {
        return on_avx512(intrinsic::x86_avx512_permvar_si_512,
                         intrinsic::x86_avx512_vpermi2var_d_512);
      }
      return on_avx512(intrinsic::x86_avx512_permvar_di_512,
                       intrinsic::x86_avx512_vpermi2var_q_512);
    case Isa::neon:
      if (lane_bits != 8) break;
      if (entries <= 16) return on_bytes(intrinsic::aarch64_neon_tbl1, 16);
      // Not tbl2: LLVM 19 crashes on a shuffle of two whose indices are not constant.
      return on_bytes(intrinsic::aarch64_neon_tbl4, 16, 4);
  }
  return std::nullopt;
}

Value* VectorBuilder::apply_permute(const Permute& permute, Value* table, Value* indices) {
  const int entries = lanes_of(table);
  if (entries > permute.entries) {
    const int half = entries / 2;
    Value* low = apply_permute(permute, slice(table, 0, half), indices);
    Value* high = apply_permute(permute, slice(table, half, half), indices);
    return CreateSelect(CreateIsNull(CreateAnd(indices, half)), low, high);
  }
  // A short table is repeated. That wraps the index, and fills each 16 bytes for pshufb.
  llvm::SmallVector<Value*, 5> operands;
  for (int i = 0; i < permute.tables; ++i) {
    operands.push_back(slice(table, i * permute.lanes, permute.lanes));
  }
  if (!permute.wraps_index) indices = CreateAnd(indices, entries - 1);
  operands.insert(permute.index_second ? operands.begin() + 1 : operands.end(), indices);
  return CreateIntrinsic(indices->getType(), permute.intrinsic, operands);
}

// Entry i becomes entries 2i and 2i + 1 of a table with lanes half as wide.
Value* VectorBuilder::lookup_in_halves(Value* table, Value* indices) {
  const int half_bits = lane_bits_of(table) / 2;
  const auto halves = [&](Value* value) { return with_lanes_of(getIntNTy(half_bits), value); };
  Value* even = CreateShl(CreateAnd(indices, lanes_of(table) - 1), 1);
  Value* pairs = CreateOr(even, CreateShl(CreateOr(even, 1), half_bits));
  return CreateBitCast(lookup_integers(halves(table), halves(pairs)), indices->getType());
}

// Looks up each byte of the entries in a table of its own.
Value* VectorBuilder::lookup_in_byte_planes(Value* table, Value* indices) {
  const int lanes = lanes_of(indices);
  const int planes = lane_bits_of(table) / 8;
  Value* bytes = with_lanes_of(getInt8Ty(), table);
  Value* narrow = CreateTrunc(indices, vector_of(getInt8Ty(), lanes));
  Value* by_plane = in_pieces(planes * lanes, lanes, [&](int first) {
    const auto source = [&](int i) { return i * planes + first / lanes; };
    Value* plane = beside(bytes, [&] { return shuffle(bytes, nullptr, lanes_of(table), source); });
    return lookup_integers(plane, narrow);
  });
  const auto source = [&](int i) { return i % planes * lanes + i / planes; };
  return CreateBitCast(shuffle(by_plane, nullptr, planes * lanes, source), indices->getType());
}

Value* VectorBuilder::lookup_in_memory(Value* table, Value* indices) {
  Value* memory = nullptr;
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(table)) {
    memory = read_only(constant);
  } else {
    memory = stack_slot(table->getType());
    beside(table, [&] { return CreateAlignedStore(table, memory, kUnaligned); });
  }
  const int lanes = lanes_of(indices);
  Value* wide = CreateZExtOrTrunc(indices, vector_of(getInt32Ty(), lanes));
  return gather(indices->getType(), memory, CreateAnd(wide, lanes_of(table) - 1), lanes);
}

Value* VectorBuilder::lookup_integers(Value* table, Value* indices) {
  const int bits = lane_bits_of(table);
  const int entries = lanes_of(table);
  const int lanes = lanes_of(indices);
  const auto fits = [&](int lane_bits, int size, int permutes) {
    const std::optional<Permute> permute = find_permute(lane_bits, size);
    return permute && size <= permutes * permute->entries;
  };
  if (entries == 1) return slice(table, 0, lanes);
  if (lanes == 1) return lookup_in_memory(table, indices);
  // There is no gather of bytes, so permutes win on any table that a byte can index.
  if (fits(bits, entries, bits == 8 ? 16 : kMaxPermutes)) {
    const Permute permute = *find_permute(bits, entries);
    return in_pieces(lanes, permute.lanes, [&](int first) {
      return apply_permute(permute, table, slice(indices, first, permute.lanes));
    });
  }
  if (fits(8, entries * bits / 8, 1) || (bits == 64 && fits(32, 2 * entries, kMaxPermutes))) {
    return lookup_in_halves(table, indices);
  }
  if (bits <= 32 && fits(8, entries, bits == 16 ? kMaxPermutes : 1)) {
    return lookup_in_byte_planes(table, indices);
  }
  return lookup_in_memory(table, indices);
}

Value* VectorBuilder::lookup(Value* table, Value* indices) {
  Value* found =
      lookup_integers(with_lanes_of(indices->getType()->getScalarType(), table), indices);
  return CreateBitCast(found, vector_of(table->getType()->getScalarType(), lanes_of(indices)));
}

// LLVM joins pmaddwd and the add into VNNI's one instruction where the target has it.
Value* VectorBuilder::dot_words(Value* a, Value* b, Value* sums) {
  const int lanes = lanes_of(sums);
  const bool of_floats = sums->getType()->isFPOrFPVectorTy();
  if (of_floats || lane_bits_of(a) == 8) {
    const int step = has_masks() ? 16 : 8;
    const intrinsic::ID bytes =
        has_masks() ? intrinsic::x86_avx512_vpdpbusd_512 : intrinsic::x86_avx512_vpdpbusd_256;
    return in_pieces(lanes, step, [&](int first) {
      const auto words = [&](Value* x) {
        return with_lanes_of(of_floats ? getBFloatTy() : getInt32Ty(),
                             slice(with_lanes_of(getInt32Ty(), x), first, step));
      };
      return CreateIntrinsic(of_floats ? intrinsic::x86_avx512bf16_dpbf16ps_512 : bytes, {},
                             {slice(sums, first, step), words(a), words(b)});
    });
  }
  if (isa_ == Isa::portable || isa_ == Isa::neon) {
    llvm::Type* wide = vector_of(getInt32Ty(), 2 * lanes);
    Value* products = CreateMul(CreateSExt(a, wide), CreateSExt(b, wide));
    Value* even = shuffle(products, nullptr, lanes, [](int i) { return 2 * i; });
    Value* odd = shuffle(products, nullptr, lanes, [](int i) { return 2 * i + 1; });
    return CreateAdd(sums, CreateAdd(even, odd));
  }
  const int step = std::clamp(lanes, 4, isa_ == Isa::sse4 ? 4 : isa_ == Isa::avx2 ? 8 : 16);
  const intrinsic::ID pmaddwd = step == 4   ? intrinsic::x86_sse2_pmadd_wd
                                : step == 8 ? intrinsic::x86_avx2_pmadd_wd
                                            : intrinsic::x86_avx512_pmaddw_d_512;
  return CreateAdd(sums, in_pieces(lanes, step, [&](int first) {
                     return CreateIntrinsic(
                         pmaddwd, {},
                         {slice(a, 2 * first, 2 * step), slice(b, 2 * first, 2 * step)});
                   }));
}

Value* VectorBuilder::scale(Value* value, Value* exponent) {
  const int lanes = lanes_of(value);
  if (!has_masks()) {
    return CreateLdexp(value, CreateFreeze(CreateFPToSI(exponent, vector_of(getInt32Ty(), lanes))));
  }
  const int step = 512 / lane_bits_of(value);
  const intrinsic::ID vscalef = step == 16 ? intrinsic::x86_avx512_mask_scalef_ps_512
                                           : intrinsic::x86_avx512_mask_scalef_pd_512;
  Value* every_lane = getIntN(step, -1);
  Value* usual_rounding = getInt32(4);
  return in_pieces(lanes, step, [&](int first) {
    Value* piece = slice(value, first, step);
    return CreateIntrinsic(
        vscalef, {}, {piece, slice(exponent, first, step), piece, every_lane, usual_rounding});
  });
}

Value* VectorBuilder::first_lanes_mask(int count, int lanes) {
  llvm::SmallVector<llvm::Constant*, 64> mask;
  for (int i = 0; i < lanes; ++i) mask.push_back(getInt1(i < count));
  return llvm::ConstantVector::get(mask);
}

Value* VectorBuilder::load(llvm::Type* type, Value* pointer, int count) {
  Value* zero = llvm::Constant::getNullValue(type);
  const int lanes = lanes_of(zero);
  if (count == lanes) return CreateAlignedLoad(type, pointer, kUnaligned);
  const int head = static_cast<int>(std::bit_floor<unsigned>(count));
  if (head < count && has_masks()) {
    return CreateMaskedLoad(type, pointer, kUnaligned, first_lanes_mask(count, lanes), zero);
  }
  llvm::Type* scalar = type->getScalarType();
  llvm::Type* piece = vector_of(scalar, head);
  Value* low = load(piece, pointer, head);
  Value* high = llvm::Constant::getNullValue(piece);
  if (head < count) high = load(piece, CreateConstGEP1_64(scalar, pointer, head), count - head);
  // The last lane of `high` is always zero.
  return shuffle(low, high, lanes, [&](int i) { return std::min(i, 2 * head - 1); });
}

void VectorBuilder::store(Value* pointer, Value* value, int count) {
  const int head = static_cast<int>(std::bit_floor<unsigned>(count));
  if (head < count && has_masks()) {
    CreateMaskedStore(value, pointer, kUnaligned, first_lanes_mask(count, lanes_of(value)));
    return;
  }
  CreateAlignedStore(slice(value, 0, head), pointer, kUnaligned);
  if (head == count) return;
  store(CreateConstGEP1_64(value->getType()->getScalarType(), pointer, head),
        slice(value, head, head), count - head);
}

Value* VectorBuilder::gather(llvm::Type* type, Value* pointer, Value* indices, int count) {
  llvm::Type* scalar = type->getScalarType();
  Value* result = llvm::Constant::getNullValue(type);
  if (has_masks() && scalar->getScalarSizeInBits() >= 32 && count > 4) {
    return CreateMaskedGather(type, CreateGEP(scalar, pointer, indices), kUnaligned,
                              first_lanes_mask(count, lanes_of(indices)), result);
  }
  for (int i = 0; i < count; ++i) {
    Value* element = load(scalar, CreateGEP(scalar, pointer, lane(indices, i)), 1);
    result = type == scalar ? element : CreateInsertElement(result, element, i);
  }
  return result;
}

void VectorBuilder::scatter(Value* pointer, Value* indices, Value* value, int count) {
  llvm::Type* scalar = value->getType()->getScalarType();
  for (int i = 0; i < count; ++i) {
    store(CreateGEP(scalar, pointer, lane(indices, i)), lane(value, i), 1);
  }
}

}  // namespace ulpine::codegen
