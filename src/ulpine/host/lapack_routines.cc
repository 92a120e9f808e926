// Everything is checked here, because some builds of LAPACK end the process on a bad argument.
#include "ulpine/host/lapack_routines.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "ulpine/host/own_solvers.h"
#include "ulpine/types/codes.h"

namespace ulpine::host {
namespace {

// An entry of a backend_config such as "{mode = 86 : ui8, left = true}".
int64_t config_number(const BatchedCall& call, std::string_view name) {
  const std::string* config = call.op().annotations.find("backend_config");
  const std::string key = fmt::format("{} = ", name);
  const size_t at = config == nullptr ? std::string::npos : config->find(key);
  call.require(at != std::string::npos, fmt::format("a backend_config that sets {}", name));
  const std::string_view text = std::string_view(*config).substr(at + key.size());
  int64_t value = text.starts_with("true") ? 1 : 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

char config_letter(const BatchedCall& call, std::string_view name, std::string_view choices) {
  const int64_t value = config_number(call, name);
  call.require(std::ranges::count(choices, value) == 1,
               fmt::format("{} to be the code of a letter in {}", name, choices));
  return static_cast<char>(value);
}

std::array<int64_t, 2> matrix_sizes(const BatchedCall& call, size_t operand = 0) {
  return {call.operand_size(operand, 0), call.operand_size(operand, 1)};
}

// The next operand, which the routine overwrites to give the next result.
Slot in_place(BatchedCall& call, const Dims& sizes) {
  return call.result(call.operand(call.type(), sizes));
}

Slot status_result(BatchedCall& call) { return call.result(S32, {}); }
Slot ignored_status(BatchedCall& call) { return call.scratch(S32, {}); }
Workspace work(const BatchedCall& call) { return {call.type()}; }

// The array of reals that only complex routines take.
Argument real_work(BatchedCall& call, int64_t size) {
  if (!call.type().is_complex()) return {};
  return call.scratch(call.type().component(), {std::max<int64_t>(size, 1)});
}

// The second vector of eigenvalues, which only real routines give.
Argument imaginary_parts(BatchedCall& call, int64_t size) {
  if (call.type().is_complex()) return {};
  return call.result(call.type(), {size});
}

// The iterative routines may hang or stop on infinities and NaNs, so such a problem fails unrun.
// `triangle` is 'L' or 'U' if the routine reads only that one.
std::function<bool(Slots&)> fail_unless_finite(Slot matrix, Slot status, char triangle = 'A') {
  return [=](Slots& slots) {
    const Literal& a = slots[matrix];
    const int64_t parts = a.type().is_complex() ? 2 : 1;
    const int64_t rows = a.shape().dim(0);
    const ElementType type = a.type().component();
    const uint64_t infinity = type.infinity_code();
    for (int64_t column = 0; column < a.shape().dim(1); ++column) {
      const int64_t begin = column * rows + (triangle == 'L' ? column : 0);
      const int64_t end = column * rows + (triangle == 'U' ? column + 1 : rows);
      for (int64_t i = begin * parts; i < end * parts; ++i) {
        if ((a.code(i) & infinity) != infinity) continue;
        slots[status].set_code(0, encode_double(S32, -4));
        return false;
      }
    }
    return true;
  };
}

LapackCall potrf(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const char triangle = config_letter(call, "uplo", "LU");
  const Slot a = in_place(call, {n, n});
  const Slot status = status_result(call);
  return {.arguments = {triangle, n, a, status}, .instead = own_potrf(call, triangle, a, status)};
}

LapackCall trsm(BatchedCall& call) {
  return describe_trsm(call, config_letter(call, "side", "LR"), config_letter(call, "uplo", "LU"),
                       config_letter(call, "trans_x", "NTC"), config_letter(call, "diag", "NU"));
}

LapackCall getrf(BatchedCall& call) {
  const auto [m, n] = matrix_sizes(call);
  const Slot a = in_place(call, {m, n});
  const Slot pivots = call.result(S32, {std::min(m, n)});
  const Slot status = status_result(call);
  return {.arguments = {m, n, a, pivots, status}, .instead = own_getrf(call, a, pivots, status)};
}

LapackCall gtsv(BatchedCall& call) {
  const auto [n, columns] = matrix_sizes(call, 3);
  return {{n, columns, Tail{in_place(call, {n})}, in_place(call, {n}), in_place(call, {n}),
           in_place(call, {n, columns}), status_result(call)}};
}

LapackCall geqrf(BatchedCall& call) {
  const auto [m, n] = matrix_sizes(call);
  return {{m, n, in_place(call, {m, n}), call.result(call.type(), {std::min(m, n)}), work(call),
           ignored_status(call)}};
}

LapackCall geqp3(BatchedCall& call) {
  const auto [m, n] = matrix_sizes(call);
  return {{m, n, in_place(call, {m, n}), call.result(call.operand(S32, {n})),
           call.result(call.type(), {std::min(m, n)}), work(call), real_work(call, 2 * n),
           ignored_status(call)}};
}

LapackCall orgqr(BatchedCall& call) {
  const auto [m, n] = matrix_sizes(call);
  const int64_t k = call.operand_size(1, 0);
  call.require(m >= n && n >= k, "no more reflectors than columns, and no more columns than rows");
  return {{m, n, k, in_place(call, {m, n}), call.operand(call.type(), {k}), work(call),
           ignored_status(call)}};
}

LapackCall ormqr(BatchedCall& call) {
  const bool is_left = config_number(call, "left") != 0;
  const char adjoint = call.type().is_complex() ? 'C' : 'T';
  const auto [m, n] = matrix_sizes(call, 2);
  const int64_t order = is_left ? m : n;
  const int64_t columns = call.operand_size(0, 1);
  const int64_t k = call.operand_size(1, 0);
  call.require(k <= std::min(order, columns), "no more reflectors than rows or columns");
  return {{is_left ? 'L' : 'R', config_number(call, "transpose") != 0 ? adjoint : 'N', m, n, k,
           call.operand(call.type(), {order, columns}), call.operand(call.type(), {k}),
           in_place(call, {m, n}), work(call), ignored_status(call)}};
}

LapackCall gehrd(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const int64_t low = config_number(call, "low");
  const int64_t high = config_number(call, "high");
  call.require(1 <= low && low <= std::max<int64_t>(n, 1) && std::min(low, n) <= high && high <= n,
               "low and high to number rows, in order");
  return {{n, low, high, in_place(call, {n, n}),
           call.result(call.type(), {std::max<int64_t>(n - 1, 0)}), work(call),
           status_result(call)}};
}

LapackCall sytrd(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const int64_t rest = std::max<int64_t>(n - 1, 0);
  const ElementType real = call.type().component();
  return {{config_letter(call, "uplo", "LU"), n, in_place(call, {n, n}), call.result(real, {n}),
           call.result(real, {rest}), call.result(call.type(), {rest}), work(call),
           status_result(call)}};
}

LapackCall syevd(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const ElementType real = call.type().component();
  const char triangle = config_letter(call, "uplo", "LU");
  const Slot a = in_place(call, {n, n});
  const Slot values = call.result(real, {n});
  const Slot status = status_result(call);
  return {{config_letter(call, "mode", "NV"), triangle, n, a, values, work(call),
           call.type().is_complex() ? Workspace{real} : Argument(), Workspace{S32}, status},
          fail_unless_finite(a, status, triangle)};
}

LapackCall gees(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const Slot a = in_place(call, {n, n});
  const Slot vectors = call.result(call.type(), {n, n});
  const Slot values = call.result(call.type(), {n});
  const Argument imaginary = imaginary_parts(call, n);
  const Slot selected = call.result(S32, {});
  const Slot status = status_result(call);
  const Slot unused = call.scratch(S32, {});  // For the two arguments that only sorting reads.
  return {{config_letter(call, "mode", "NV"), config_letter(call, "sort", "N"), unused, n, a,
           selected, values, imaginary, vectors, work(call), real_work(call, n), unused, status},
          fail_unless_finite(a, status)};
}

// A real geev gives the vectors of a conjugate pair as their real part and then their imaginary
// one.
void unpack_eigenvectors(const Literal& imaginary_values, const Literal& packed, Literal& vectors) {
  const ElementType type = packed.type();
  const int64_t n = imaginary_values.size();
  const uint64_t sign = uint64_t{1} << (type.bits - 1);
  for (int64_t column = 0; column < n; ++column) {
    const bool is_pair = column + 1 < n && decode_double(type, imaginary_values.code(column)) != 0;
    for (int64_t i = column * n; i < (column + 1) * n; ++i) {
      vectors.set_code(2 * i, packed.code(i));
      vectors.set_code(2 * i + 1, is_pair ? packed.code(i + n) : 0);
      if (!is_pair) continue;
      vectors.set_code(2 * (i + n), packed.code(i));
      vectors.set_code(2 * (i + n) + 1, packed.code(i + n) ^ sign);
    }
    if (is_pair) ++column;
  }
}

LapackCall geev(BatchedCall& call) {
  const int64_t n = call.operand_size(0, 0);
  const ElementType type = call.type();
  const Slot a = call.operand(type, {n, n});
  const Slot values = call.result(type, {n});
  const Argument imaginary = imaginary_parts(call, n);
  const Slot left = call.result(complex_type(type.component()), {n, n});
  const Slot right = call.result(complex_type(type.component()), {n, n});
  const Slot status = status_result(call);
  const Slot raw_left = type.is_complex() ? left : call.scratch(type, {n, n});
  const Slot raw_right = type.is_complex() ? right : call.scratch(type, {n, n});
  const auto unpack = [=](Slots& slots) {
    if (type.is_complex()) return;
    unpack_eigenvectors(slots[std::get<Slot>(imaginary)], slots[raw_left], slots[left]);
    unpack_eigenvectors(slots[std::get<Slot>(imaginary)], slots[raw_right], slots[right]);
  };
  return {{config_letter(call, "compute_left", "NV"), config_letter(call, "compute_right", "NV"), n,
           a, values, imaginary, raw_left, raw_right, work(call), real_work(call, 2 * n), status},
          fail_unless_finite(a, status),
          unpack};
}

// What gesdd and gesvd share.
struct SingularValueSlots {
  explicit SingularValueSlots(BatchedCall& call)
      : mode(config_letter(call, "mode", "ANS")),
        m(call.operand_size(0, 0)),
        n(call.operand_size(0, 1)),
        k(std::min(m, n)),
        a(in_place(call, {m, n})),
        values(call.result(call.type().component(), {k})),
        u(call.result(call.type(), {m, vector_count(m, call.result_size(2, 1))})),
        vt(call.result(call.type(), {vector_count(n, call.result_size(3, 0)), n})),
        status(status_result(call)) {}

  // Vectors that are not computed may be declared in any number.
  int64_t vector_count(int64_t all, int64_t declared) const {
    if (mode == 'N') return declared;
    return mode == 'A' ? all : k;
  }

  char mode;
  int64_t m, n, k;
  Slot a, values, u, vt, status;
};

LapackCall gesdd(BatchedCall& call) {
  const auto [mode, m, n, k, a, values, u, vt, status] = SingularValueSlots(call);
  const int64_t reals = k * (mode == 'N' ? 7 : std::max(5 * k + 7, 2 * (m + n) + 1));
  return {{mode, m, n, a, values, u, vt, work(call), real_work(call, reals),
           call.scratch(S32, {8 * k}), status},
          fail_unless_finite(a, status)};
}

LapackCall gesvd(BatchedCall& call) {
  const auto [mode, m, n, k, a, values, u, vt, status] = SingularValueSlots(call);
  return {{mode, mode, m, n, a, values, u, vt, work(call), real_work(call, 5 * k), status},
          fail_unless_finite(a, status)};
}

constexpr LapackRoutine kRoutines[] = {
    {"gees", gees},
    {"geev", geev},
    {"gehrd", gehrd},
    {"geqp3", geqp3},
    {.real_name = "geqrf", .describe = geqrf, .xla_target = "Qr"},
    {"gesdd", gesdd},
    {"gesvd", gesvd},
    {"getrf", getrf},
    {.real_name = "gtsv", .describe = gtsv, .problem_rank = 1},
    {"orgqr", orgqr, "ungqr", "ProductOfElementaryHouseholderReflectors"},
    {"ormqr", ormqr, "unmqr"},
    {"potrf", potrf},
    {"syevd", syevd, "heevd"},
    {"sytrd", sytrd, "hetrd"},
    {"trsm", trsm},
};

}  // namespace

std::span<const LapackRoutine> lapack_routines() { return kRoutines; }

// To LAPACK the row-major arrays are their transposes, and op(A) X = B is X' op(A') = B'. So
// swapping the sides and the triangles saves transposing them.
LapackCall describe_trsm(BatchedCall& call, char side, char triangle, char transposition,
                         char diagonal) {
  call.keep_rows();
  const auto [m, n] = matrix_sizes(call, 1);
  const int64_t order = side == 'L' ? m : n;
  const Slot factor = call.scratch(call.type(), {});
  const auto set_factor = [factor, one = encode_double(call.type().component(), 1)](Slots& slots) {
    slots[factor].set_code(0, one);
    return true;
  };
  const TrsmOptions swapped = {side == 'L' ? 'R' : 'L', triangle == 'L' ? 'U' : 'L', transposition,
                               diagonal};
  const Slot a = call.operand(call.type(), {order, order});
  const Slot b = in_place(call, {m, n});
  return {
      .arguments = {swapped.side, swapped.triangle, transposition, diagonal, n, m, factor, a, b},
      .before = set_factor,
      .instead = own_trsm(call, swapped, a, b)};
}

}  // namespace ulpine::host
