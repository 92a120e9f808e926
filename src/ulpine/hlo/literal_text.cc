#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "ulpine/array/physical.h"
#include "ulpine/hlo/join.h"
#include "ulpine/hlo/value_text.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

template <typename Number, typename... Format>
std::errc read_number(std::string_view text, Number& value, Format... format) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, format...);
  return end == text.end() ? error : std::errc::invalid_argument;
}

// "-0.01250e7" gives "125".
std::string significant_digits(std::string_view decimal) {
  std::string digits(decimal.substr(0, decimal.find_first_of("eE")));
  std::erase_if(digits, [](char c) { return c == '.' || c == '-'; });
  digits.erase(0, digits.find_first_not_of('0'));
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

// The sign of |decimal| - |nearest|, where `nearest` is the nonzero double nearest to `decimal`.
int compare_magnitudes(std::string_view decimal, double nearest) {
  constexpr int most_digits = 767;  // In the exact expansion of any double.
  const std::string written = significant_digits(decimal);
  const std::string exact = significant_digits(fmt::format("{:.{}e}", nearest, most_digits));
  const int order = static_cast<int>(written > exact) - static_cast<int>(written < exact);
  const bool straddle_a_power_of_ten = std::abs(written[0] - exact[0]) == '9' - '1';
  return straddle_a_power_of_ten ? -order : order;
}

// Going through a double rounds twice, which matters only if that double is a tie in `type`.
uint64_t round_decimal(ElementType type, std::string_view decimal, double nearest) {
  // A convert to e8m0 rounds its first binade up, but digits mean the nearest power of two.
  const Rounding rounding{type.mantissa_bits == 0 && !type.has_zero ? RoundingMode::nearest_away
                                                                    : RoundingMode::nearest_even};
  const auto bits = std::bit_cast<uint64_t>(nearest);
  const auto round = [&](int step) { return convert_code(F64, type, bits + step, rounding); };
  const bool may_tie = std::countr_zero(bits) >= F64.mantissa_bits - type.precision();
  if (type == F64 || nearest == 0 || !may_tie || round(-1) == round(1)) return round(0);
  return round(compare_magnitudes(decimal, nearest));
}

// Tells the two ways in which a decimal can be outside the range of a double.
bool is_tiny(std::string_view decimal) {
  const size_t mark = std::min(decimal.find_first_of("eE"), decimal.size());
  const auto point = static_cast<double>(std::min(decimal.find('.'), mark));
  const auto first_digit = static_cast<double>(decimal.find_first_of("123456789"));
  double exponent = 0;
  if (mark < decimal.size()) {
    const bool negative = decimal[mark + 1] == '-';
    exponent = HUGE_VAL;
    read_number(decimal.substr(decimal.find_first_not_of("+-", mark + 1)), exponent);
    if (negative) exponent = -exponent;
  }
  return point - first_digit + exponent < 0;
}

std::optional<uint64_t> float_code(ElementType type, std::string_view text) {
  if (float single = 0; type == F32 && read_number(text, single) == std::errc{}) {
    return std::bit_cast<uint32_t>(single);
  }
  double value = text.starts_with('-') ? -0.0 : 0.0;
  const std::errc error = read_number(text, value);
  if (error == std::errc::invalid_argument || (error != std::errc{} && !is_tiny(text))) return {};
  if (!std::isfinite(value)) return encode_double(type, value);
  const uint64_t code = round_decimal(type, text, value);
  const bool overflows =
      !std::isfinite(decode_double(type, code)) && std::abs(value) > type.max_finite();
  return overflows ? std::nullopt : std::optional(code);
}

std::optional<uint64_t> integer_code(ElementType type, std::string_view text) {
  if (type.is_boolean() && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  const bool negative = text.starts_with('-');
  uint64_t magnitude = 0;
  if (read_number(text.substr(negative ? 1 : 0), magnitude) != std::errc{}) return {};
  const uint64_t highest = low_bits(type.bits - (type.is_signed ? 1 : 0));
  const uint64_t lowest = type.is_signed ? highest + 1 : 0;
  if (magnitude > (negative ? lowest : highest)) return {};
  return (negative ? -magnitude : magnitude) & low_bits(type.bits);
}

class ArrayReader {
 public:
  ArrayReader(Scanner& scanner, const Shape& shape) : scanner_(&scanner) {
    Scanner ahead = scanner;
    if (ahead.accept("{") && ahead.accept("...")) {
      throw InvalidInput(
          scanner.location(),
          "this constant's values were left out when the HLO was printed. Print it in full, by "
          "setting print_large_constants in HloPrintOptions or, for a dump, "
          "XLA_FLAGS=--xla_dump_large_constants; or pass the array as an argument");
    }
    // So that memory is bounded by the text, whatever size the shape claims.
    if (shape.size() > std::ssize(scanner.rest())) {
      throw InvalidInput(scanner.location(), "the text is too short to hold the values of {}",
                         shape);
    }
    array_ = Literal(shape.with_dims(shape.dims()));
  }

  Literal read() {
    read_dimension(0);
    return array_;
  }

 private:
  void read_dimension(int64_t dim) {
    const Shape& shape = array_.shape();
    if (dim == shape.rank()) return read_element();
    const auto fail = [&](std::string_view amount) {
      throw InvalidInput(scanner_->location(), "too {} values: dimension {} of {} takes {}", amount,
                         dim, shape, shape.dim(dim));
    };
    scanner_->expect("{");
    for (int64_t i = 0; i < shape.dim(dim); ++i) {
      if (scanner_->next_is("}")) fail("few");
      if (i > 0) scanner_->expect(",");
      read_dimension(dim + 1);
    }
    if (scanner_->next_is(",")) fail("many");
    scanner_->expect("}");
  }

  void read_element() {
    const ElementType type = array_.type();
    if (!type.is_complex()) return read_code(type);
    scanner_->expect("(");
    read_code(type.component());
    scanner_->expect(",");
    read_code(type.component());
    scanner_->expect(")");
  }

  void read_code(ElementType type) {
    const std::string_view text = scanner_->peek_word();
    const auto code = type.is_float() ? float_code(type, text) : integer_code(type, text);
    if (!code) scanner_->fail_expecting(fmt::format("a value that {} can hold", type));
    scanner_->accept(text);
    const bool has_payload = text.ends_with("nan") && scanner_->accept("(0x");
    array_.set_code(count_++, has_payload ? with_payload(type, *code) : *code);
  }

  uint64_t with_payload(ElementType type, uint64_t nan) {
    const uint64_t mask = low_bits(type.mantissa_bits);
    uint64_t payload = 0;
    if (read_number(scanner_->peek_word(), payload, 16) != std::errc{} || payload == 0 ||
        payload > mask) {
      scanner_->fail_expecting(fmt::format("the payload of a NaN in {}", type));
    }
    scanner_->word("a payload");
    scanner_->expect(")");
    return type.specials == Specials::ieee ? (nan & ~mask) | payload : nan;
  }

  Scanner* scanner_;
  Literal array_;
  int64_t count_ = 0;
};

template <typename Float>
std::string shortest_text(Float value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

std::string nan_text(ElementType type, uint64_t code) {
  const uint64_t mask = low_bits(type.mantissa_bits);
  const char* text = type.is_signed && code >> (type.bits - 1) != 0 ? "-nan" : "nan";
  if ((code & mask) == (type.nan_code() & mask)) return text;
  return fmt::format("{}({:#x})", text, code & mask);
}

std::string code_text(ElementType type, uint64_t code) {
  if (type.is_boolean()) return code != 0 ? "true" : "false";
  if (type.is_integer()) {
    return type.is_signed ? std::to_string(decode_integer(type, code)) : std::to_string(code);
  }
  const double value = decode_double(type, code);
  if (std::isnan(value)) return nan_text(type, code);
  const bool is_single = type.exponent_bits <= F32.exponent_bits &&
                         type.mantissa_bits <= F32.mantissa_bits &&
                         (value == 0 || std::isnormal(static_cast<float>(value)) || type == F32);
  return is_single ? shortest_text(static_cast<float>(value)) : shortest_text(value);
}

struct ArrayWriter {
  void write(int64_t dim, int64_t position) {
    if (dim == array.shape().rank()) {
      text += element_text(array, position);
      return;
    }
    const int64_t size = array.shape().dim(dim);
    text += '{';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text += ", ";
      if (i == edge && size > 2 * edge) {
        text += "..., ";
        i = size - edge;
      }
      write(dim + 1, position + i * strides[dim]);
    }
    text += '}';
  }

  Literal array;
  Dims strides;
  int64_t edge;
  std::string text;
};

}  // namespace

Literal read_array(Scanner& scanner, const Shape& shape) {
  return to_logical(ArrayReader(scanner, physical_shape(shape)).read(), shape);
}

std::string literal_text(const Literal& literal, int64_t edge) {
  if (literal.shape().is_tuple()) {
    const auto part_text = [&](const Literal& part) { return literal_text(part, edge); };
    return "(" + join(literal.elements(), ", ", part_text) + ")";
  }
  if (!literal.shape().is_array()) return "token";
  if (literal.type().is_extended()) return literal_text(to_physical(literal), edge);
  ArrayWriter writer{literal, literal.shape().strides(), edge};
  writer.write(0, 0);
  return std::move(writer.text);
}

std::string element_text(const Literal& array, int64_t position) {
  const ElementType type = array.type();
  if (!type.is_complex()) return code_text(type, array.code(position));
  return fmt::format("({}, {})", code_text(type.component(), array.code(2 * position)),
                     code_text(type.component(), array.code(2 * position + 1)));
}

}  // namespace ulpine
