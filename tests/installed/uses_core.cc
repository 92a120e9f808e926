#include <ulpine/array/dlpack.h>
#include <ulpine/array/typed.h>

int main() {
  using Fp8 = ulpine::NativeType<ulpine::F8E4M3FN>;
  const ulpine::Literal sent = ulpine::make_literal({2}, {Fp8(1.1), Fp8(-448)});
  const ulpine::Literal received = ulpine::from_dlpack(ulpine::to_dlpack(sent));
  const bool shared = received.data() == sent.data();
  return shared && ulpine::to_vector<Fp8>(received)[0].widen() == 1.125 ? 0 : 1;
}
