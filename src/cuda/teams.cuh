/* A team is the threads that share a row, and take its packs in turn: a power of two up to a warp,
 * or else a whole block. */
#ifndef MXKIT_CUDA_TEAMS_CUH
#define MXKIT_CUDA_TEAMS_CUH

#include "cuda/packs.cuh"

constexpr int LARGEST_TEAM = 512;

/* The smallest whose threads hold the row in so many packs, but with lanes enough for a block
 * of 32. */
inline int team_for(int64_t width, int packs) {
    const int64_t needed = mxk_div_up(width, int64_t(PACK) * packs);
    if (needed > WARP) return int(mxk_min(mxk_round_up(needed, WARP), LARGEST_TEAM));
    int team = 32 / PACK;
    while (team < needed) team *= 2;
    return team;
}

/* The threads of a block. Small teams share one. */
inline int block_for(int team) { return team > WARP ? team : 128; }

DEVICE int64_t team_number(int team) {
    return int64_t(blockIdx.x) * (blockDim.x / unsigned(team)) + threadIdx.x / unsigned(team);
}

DEVICE int lane_in(int team) { return int(threadIdx.x % unsigned(team)); }

/* The part of a team that is in one warp. */
DEVICE int lanes_of(int team) { return team < WARP ? team : WARP; }

/* Gives each thread of a block of whole warps the same result. Zero must be the identity of
 * `combine`, and a barrier must come before the next call. */
template <class Value, class Combine> DEVICE Value across_block(Value value, Combine combine) {
    constexpr int MOST_WARPS = LARGEST_TEAM / WARP;
    __shared__ Value of_warps[MOST_WARPS];
    value = across_lanes(~0U, WARP, value, combine);
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    const unsigned warp = threadIdx.x % MOST_WARPS;
    return across_lanes(~0U, MOST_WARPS, warp < blockDim.x / WARP ? of_warps[warp] : 0, combine);
}

template <class Value, class Combine>
DEVICE Value across_team(int team, Value value, Combine combine) {
    if (team <= WARP) return across_lanes(group_mask(team), team, value, combine);
    value = across_block(value, combine);
    __syncthreads();
    return value;
}

#endif
