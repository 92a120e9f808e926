// The attribute values that have a small grammar of their own, each in both directions.
#pragma once

#include <string>
#include <vector>

#include "ulpine/hlo/attributes.h"
#include "ulpine/hlo/scanner.h"

namespace ulpine::syntax {

// {[0:4], [1:9:2]}
void read(Scanner& scanner, SliceAttrs& slice);
std::string write(const SliceAttrs& slice);

// 1_2_0x0_0_1
void read(Scanner& scanner, PadAttrs& padding);
std::string write(const PadAttrs& padding);

// {size=3x3 stride=2x2 pad=1_1x1_1}
void read(Scanner& scanner, Window& window);
std::string write(const Window& window);

// The labels alone: b01f_01io->b01f
void read(Scanner& scanner, ConvolutionAttrs& convolution);
std::string write(const ConvolutionAttrs& convolution);

// {{0,2},{1,3}}, which may also be read as [2,2]<=[2,2]T(1,0)
void read(Scanner& scanner, std::vector<Dims>& groups);
std::string write(const std::vector<Dims>& groups);

// <=[2,2]T(1,0): the numbers from 0, arranged as a grid and transposed. They must fill `groups`.
Dims read_iota_devices(Scanner& scanner, const Location& where, const Dims& groups);

}  // namespace ulpine::syntax
