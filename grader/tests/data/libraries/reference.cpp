#include <algorithm>
#include <numeric>
#include <string>

#include "warpgrade.h"

void reference(Case &c) {
    auto in = c.input<uint32_t>("in"), out = c.expected<uint32_t>("out");
    std::string launcher = c.text("launcher"), work = launcher.substr(0, launcher.find('_'));
    if (work == "sum") out[0] = std::accumulate(in.begin(), in.end(), 0u);
    if (work == "max") out[0] = *std::max_element(in.begin(), in.end());
    if (work == "scan") std::partial_sum(in.begin(), in.end(), out.begin());
    if (work == "sort") std::partial_sort_copy(in.begin(), in.end(), out.begin(), out.end());
    if (work == "odd") std::copy_if(in.begin(), in.end(), out.begin(), [](uint32_t x) { return x & 1; });
    for (size_t i = 0, run = 0; i < in.size(); i++) {
        if (work == "runs") out[run += i && in[i] % 4 != in[i - 1] % 4]++;
        if (work == "bins") out[in[i] % 4]++;
    }
}
