#include "warpgrade.h"

void sum(Case &c) {
    for (uint32_t x : c.input<uint32_t>("in")) c.expected<uint32_t>("sum")[0] += x;
}

void bins(Case &c) {
    for (uint32_t x : c.input<uint32_t>("in")) c.expected<uint32_t>("out")[x % 64]++;
}

void squares(Case &c) {
    for (uint32_t i = 0; i < 64; i++) c.expected<uint32_t>("out")[i] = i * i;
}

void constant(Case &c) { c.expected<uint32_t>("answer")[0] = 42; }
