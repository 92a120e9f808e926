#include "ulpine/api/quantize_checkpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "ulpine/api/cached.h"
#include "ulpine/api/convert.h"
#include "ulpine/array/checkpoint.h"
#include "ulpine/passes/block_scaling.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

// A piece and its results stay in the L2 cache.
constexpr int64_t kPieceElements = int64_t{1} << 18;
constexpr int64_t kCopiedElements = int64_t{1} << 24;

double scalar_value(const Literal& scalar) { return decode_double(scalar.type(), scalar.code(0)); }

// A tensor as a list of blocks, cut into pieces of one shape so that one program serves them all.
class BlockPieces {
 public:
  BlockPieces(Literal tensor, int64_t block_size)
      : tensor_(std::move(tensor)),
        length_(tensor_.shape().dims().back()),
        padded_length_(round_up(length_, block_size)),
        total_(tensor_.size() / length_ * padded_length_),
        // Eight blocks fill whole bytes in every part.
        piece_(Shape(tensor_.type(),
                     {round_up(ceil_div(kPieceElements, block_size), 8), block_size})) {}

  const Shape& shape() const { return piece_.shape(); }
  int64_t count() const { return ceil_div(total_, piece_.size()); }
  int64_t blocks_in(int64_t piece) const {
    return std::min(piece_.size(), total_ - piece * piece_.size()) / shape().dim(1);
  }

  // Zeros pad ragged blocks and the last piece. The next call overwrites the result.
  const Literal& load(int64_t piece) {
    const int64_t width = tensor_.type().storage_bits() / 8, first = piece * piece_.size();
    const int64_t end = std::min(first + piece_.size(), total_);
    std::fill_n(piece_.data(), piece_.nbytes(), std::byte{});
    for (int64_t row = first / padded_length_; row * padded_length_ < end; ++row) {
      const int64_t start = row * padded_length_;
      const int64_t from = std::max(start, first), to = std::min(start + length_, end);
      std::copy_n(tensor_.data() + (row * length_ + from - start) * width, (to - from) * width,
                  piece_.data() + (from - first) * width);
    }
    return piece_;
  }

 private:
  Literal tensor_;
  int64_t length_, padded_length_, total_;
  Literal piece_;
};

// The sums of the squared errors and of the squared values, and the largest error.
std::vector<Expr> error_statistics(Expr x, Expr decoded) {
  Builder& b = x.builder();
  const auto total = [&](Op combiner, Expr values) {
    return Expr(b, b.reduce(combiner, values.op(), b.scalar(F64, 0), {0, 1}));
  };
  const Expr value = x.to(F64), error = decoded.to(F64) - value;
  return {total(Op::add, error * error), total(Op::add, value * value),
          total(Op::maximum, abs(error))};
}

class CheckpointQuantizer {
 public:
  explicit CheckpointQuantizer(const CheckpointJob& job)
      : job_(&job), how_(job.how), reader_(job.input), writer_(open_writer()) {
    // An ordinary type is stored as an ordinary tensor, where overflow would ruin a weight.
    if (!how_.format.scale) how_.format.block_size = 1;
    how_.saturate = true;
    how_.axis = -1;
    for (const auto& [name, shape] : reader_.file().shapes()) total_bytes_ += shape.nbytes();
  }

  void run() {
    for (const auto& [name, shape] : reader_.file().shapes()) {
      const Literal tensor = reader_.file().view(name);
      std::optional<QuantizationError> error;
      if (is_chosen(name, shape)) {
        error = quantize_tensor(name, tensor);
      } else {
        copy_tensor(name, tensor);
      }
      done_bytes_ += shape.nbytes();
      job_->on_tensor(name, shape, error);
    }
    writer_.commit();
  }

 private:
  bool is_chosen(const std::string& name, const Shape& shape) const {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    return reader_.plain().contains(name) && shape.type().is_float() && shape.type().bits >= 16 &&
           shape.rank() >= 2 && shape.size() > 0 && std::ranges::none_of(job_->keep, matches);
  }

  CheckpointWriter open_writer() const {
    TensorShapes plain;
    std::map<std::string, QuantizedShape> quantized;
    for (const auto& [name, shape] : reader_.file().shapes()) {
      if (!is_chosen(name, shape)) {
        plain[name] = shape;
      } else if (how_.format.scale) {
        quantized.emplace(name, QuantizedShape(shape.dims(), {how_.format}));
      } else {
        plain[name] = shape.with_type(how_.format.element);
      }
    }
    return {job_->output, plain, quantized, reader_.file().metadata(), job_->layout};
  }

  void report_progress(const Literal& tensor, int64_t done, int64_t total) const {
    const double fraction = static_cast<double>(done) / static_cast<double>(total);
    job_->on_progress(
        (static_cast<double>(done_bytes_) + fraction * static_cast<double>(tensor.nbytes())) /
        static_cast<double>(total_bytes_));
  }

  void copy_tensor(const std::string& name, const Literal& tensor) {
    for (int64_t start = 0; start < tensor.size(); start += kCopiedElements) {
      const Shape shape(tensor.type(), {std::min(kCopiedElements, tensor.size() - start)});
      std::byte* data = tensor.data() + start * tensor.type().storage_bits() / 8;
      writer_.write(name, Literal::view(shape, data, nullptr));
      report_progress(tensor, start + shape.size(), tensor.size());
    }
  }

  // It grows with the largest magnitude, so the tensor's is the greatest of its pieces'.
  Literal find_tensor_scale(const Literal& tensor, BlockPieces& pieces) const {
    const auto program = compile_cached(
        fmt::format("tensor scale {} {}", pieces.shape(), how_.format), [&](auto& b) {
          return quantize({b, b.parameter(pieces.shape())}, {how_.format}).tensor_scale->op();
        });
    double greatest = 0;
    for (int64_t i = 0; i < pieces.count(); ++i) {
      greatest = std::max(greatest, scalar_value(program->run({&pieces.load(i), 1})));
      report_progress(tensor, 0, 1);
    }
    return Literal::scalar(F32, greatest);
  }

  // Takes a piece, a tensor scale and random bits, where needed. Gives the parts and statistics.
  std::shared_ptr<Executable> piece_program(const Shape& piece) const {
    const std::string signature =
        fmt::format("piece {} {} {} {}", piece, how_.format, how_.rounding, how_.scale_rule);
    return compile_cached(signature, [&](Builder& b) {
      const Expr x(b, b.parameter(piece));
      QuantizeOperands operands;
      if (how_.format.has_tensor_scale) operands.tensor_scale = Expr(b, b.parameter({F32, {}}));
      if (is_stochastic()) operands.random = Expr(b, b.parameter(piece.with_type(U32)));
      const BlockParts<Expr> parts = quantize(x, how_, operands);
      const Expr decoded = dequantize(parts, {piece.dims(), how_}, x.type() == F64 ? F64 : F32);
      return b.tuple({tuple_of(parts.list()), tuple_of(error_statistics(x, decoded))});
    });
  }

  bool is_stochastic() const { return how_.rounding == RoundingMode::stochastic; }

  void write_blocks(const std::string& name, std::vector<Literal> list, int64_t blocks,
                    bool is_first) {
    for (Literal& part : list) {
      if (part.shape().rank() == 0) continue;
      part = part.reinterpret(Shape(part.type(), {part.size() / part.shape().dim(0) * blocks}));
    }
    auto parts = BlockParts<Literal>::from_list(how_.format, list);
    if (!parts.scales) return writer_.write(name, parts.elements);
    if (!is_first) parts.tensor_scale.reset();
    writer_.write(name, parts);
  }

  QuantizationError quantize_tensor(const std::string& name, const Literal& tensor) {
    BlockPieces pieces(tensor, how_.format.block_size);
    const std::shared_ptr<Executable> program = piece_program(pieces.shape());
    std::vector<Literal> arguments(program->parameter_shapes().size());
    if (how_.format.has_tensor_scale) arguments[1] = find_tensor_scale(tensor, pieces);
    double squared_errors = 0, squared_values = 0, largest = 0;
    for (int64_t i = 0; i < pieces.count(); ++i) {
      arguments[0] = pieces.load(i);
      if (is_stochastic()) {
        arguments.back() =
            stochastic_bits(job_->key, i * pieces.shape().size(), pieces.shape().dims());
      }
      const Literal result = program->run(arguments);
      const std::vector<Literal>& statistics = result.elements()[1].elements();
      if (!std::isfinite(scalar_value(statistics[2]))) {
        throw InvalidInput(
            "'{}' holds an infinity, a NaN or a value too large for {}: keep it as it is", name,
            job_->how.format);
      }
      squared_errors += scalar_value(statistics[0]);
      squared_values += scalar_value(statistics[1]);
      largest = std::max(largest, scalar_value(statistics[2]));
      write_blocks(name, result.elements()[0].elements(), pieces.blocks_in(i), i == 0);
      report_progress(tensor, i + 1, pieces.count());
    }
    return {squared_values > 0 ? std::sqrt(squared_errors / squared_values) : 0, largest};
  }

  const CheckpointJob* job_;
  Quantization how_;
  CheckpointReader reader_;
  CheckpointWriter writer_;
  int64_t total_bytes_ = 0, done_bytes_ = 0;
};

}  // namespace

void quantize_checkpoint(const CheckpointJob& job) { CheckpointQuantizer(job).run(); }

}  // namespace ulpine
