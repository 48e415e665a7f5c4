/* A block's threads, as fibers. Each warp runs as far ahead as it can before the next one starts,
 * so a missing barrier shows in one order or another. */
#include "threads.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include <boost/context/fiber.hpp>

uint3 threadIdx, blockIdx, blockDim;

namespace emulator {

int architecture;

namespace {

using boost::context::fiber;

constexpr unsigned WARP = 32, MOST_THREADS = 1024;

enum class state { ready, at_exchange, at_barrier, done };

struct thread {
    fiber own, scheduler;
    state now;
    unsigned mask;
    int distance;
    uint64_t offered, received;
};

/* Fibers are reused and never unwound, which AddressSanitizer could not follow. */
std::vector<thread> &threads() {
    static auto *all = new std::vector<thread>(MOST_THREADS);
    return *all;
}

const std::function<void()> *running;
std::minstd_rand chance;

[[noreturn]] void fail(const char *what) {
    fprintf(stderr, "emulated block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, what);
    abort();
}

void pause(state next) {
    thread &self = threads()[threadIdx.x];
    self.now = next;
    self.scheduler = std::move(self.scheduler).resume();
}

void resume(unsigned number) {
    enum { STACK_BYTES = 256 * 1024 };
    thread &self = threads()[threadIdx.x = number];
    if (!self.own)
        self.own = fiber(std::allocator_arg, boost::context::fixedsize_stack(STACK_BYTES),
                         [&self](fiber &&scheduler) -> fiber {
                             for (self.scheduler = std::move(scheduler);; pause(state::done))
                                 (*running)();
                         });
    self.own = std::move(self.own).resume();
}

/* Forwards, backwards or shuffled. */
std::vector<unsigned> any_order(unsigned count) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    const auto kind = chance() % 3;
    if (kind == 1) std::reverse(order.begin(), order.end());
    if (kind == 2) std::shuffle(order.begin(), order.end(), chance);
    return order;
}

void run_warp(unsigned first, const std::vector<unsigned> &lanes) {
    for (bool has_run = true; has_run;) {
        has_run = false;
        for (const unsigned lane : lanes) {
            if (first + lane >= blockDim.x || threads()[first + lane].now != state::ready) continue;
            resume(first + lane);
            has_run = true;
        }
    }
}

void run_block(const std::vector<unsigned> &warps, const std::vector<unsigned> &lanes) {
    const auto begin = threads().begin(), end = begin + blockDim.x;
    const auto all_are = [&](state wanted) {
        return std::all_of(begin, end, [&](const thread &each) { return each.now == wanted; });
    };
    do {
        std::for_each(begin, end, [](thread &each) { each.now = state::ready; });
        for (const unsigned warp : warps) run_warp(warp * WARP, lanes);
    } while (all_are(state::at_barrier));
    if (!all_are(state::done)) fail("some threads wait for others that will never come");
}

} // namespace

void run_grid(unsigned blocks, unsigned count, const std::function<void()> &kernel) {
    const std::vector<unsigned> warps = any_order((count + WARP - 1) / WARP),
                                lanes = any_order(WARP);
    architecture = chance() % 2 ? 800 : 900;
    running = &kernel;
    blockDim.x = count;
    for (const unsigned block : any_order(blocks)) {
        blockIdx.x = block;
        run_block(warps, lanes);
    }
}

void wait_for_block() { pause(state::at_barrier); }

void give_way() { pause(state::ready); }

/* The last lane to arrive deals out the values. */
uint64_t exchange(unsigned mask, uint64_t own, int distance) {
    const unsigned lane = threadIdx.x % WARP;
    thread *warp = &threads()[threadIdx.x - lane], &self = warp[lane];
    if (!(mask >> lane & 1) || !(mask >> (lane ^ unsigned(distance)) & 1))
        fail("a shuffle involves a lane that its mask leaves out");
    self.now = state::at_exchange, self.mask = mask, self.distance = distance, self.offered = own;
    for (unsigned rest = mask; rest; rest &= rest - 1) {
        const thread &other = warp[__builtin_ctz(rest)];
        if (other.now == state::at_exchange && other.mask == mask) continue;
        pause(state::at_exchange);
        return self.received;
    }
    for (unsigned rest = mask; rest; rest &= rest - 1) {
        const int each = __builtin_ctz(rest);
        warp[each].received = warp[each ^ warp[each].distance].offered;
        warp[each].now = state::ready;
    }
    return self.received;
}

} // namespace emulator
