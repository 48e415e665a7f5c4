#include "cpu/mx/tiles.h"

#include "core/common.h"
#include "core/machine.h"
#include "core/parallel.h"
#include "cpu/copy/strided_2d.h"

enum {
    SPAN_TILE_ELEMENTS = 16 * MXK_TILE_BLOCKS,
    /* A column tile is read twice, and the next one is on its way in: both must fit in L2. */
    COLUMN_TILE_BYTES = 128 * 1024,
    STAGE_LINES = 32,
    /* The least work for a thread. Handing work to a warm pool costs up to 3 us, more when threads
     * write near each other, and half this much measured slower on two threads than on one. */
    THREAD_GRAIN_ELEMENTS = 128 * 1024,
};

/* Any block that covers a line gives the same bytes, and kernels are fastest at powers of two. */
static int fitted_block(int block, int64_t length) {
    int fitted = 32;
    while (fitted < block && fitted < length) fitted *= 2;
    return fitted < block ? fitted : block;
}

void mxk_sheet_init(mxk_sheet *sheet, const mxk_context *context, const mxk_mx_job *job) {
    const mxk_scale_grid *grid = &job->grid;
    const int64_t length = job->source->shape[job->axis];
    sheet->job = job;
    sheet->kernels = mxk_microkernels_for(context->max_isa);
    sheet->codec = job->codec;
    sheet->codec.block_size = fitted_block(job->codec.block_size, length);
    sheet->target_bits = mxk_dtype_bits(job->target->dtype);
    sheet->blocks_run_down = grid->inner > 1;
    sheet->block_width = sheet->blocks_run_down ? 1 : sheet->codec.block_size;

    int split = job->axis;
    sheet->bands = grid->outer;
    sheet->width = length;
    if (sheet->blocks_run_down) {
        split++;
        sheet->bands *= grid->blocks;
        sheet->width = grid->inner;
    } else if (length == grid->blocks * sheet->block_width && mxk_is_contiguous(job->source)) {
        split = 0; /* no block crosses the end of a line, so all of them make one long line */
        sheet->bands = 1;
        sheet->width *= grid->outer;
    }
    sheet->scales_across = mxk_div_up(sheet->width, sheet->block_width);
    mxk_plane_init(&sheet->source, job->source, split);
    mxk_plane_init(&sheet->scales, job->scales, 0);

    const int64_t elements = grid->outer * length * grid->inner;
    sheet->stream = elements * (sheet->source.bits + sheet->target_bits) / 8 > mxk_cache_bytes();
}

static int64_t band_height(const mxk_sheet *sheet) {
    const int64_t length = sheet->job->source->shape[sheet->job->axis];
    return sheet->blocks_run_down ? mxk_min(length, sheet->codec.block_size) : 1;
}

/* The columns, from the left, that kernels can read where they lie. */
static int64_t direct_width(const mxk_sheet *sheet) {
    const mxk_plane *source = &sheet->source;
    if (!mxk_dims_are_dense(&source->columns)) return 0;
    for (int d = 0; source->bits == 4 && d < source->lines.rank; d++)
        if (source->lines.size[d] > 1 && source->lines.stride[d] % 2) return 0; /* in mid-byte */
    if (sheet->blocks_run_down) return mxk_round_down(sheet->width, MXK_COLUMN_STEP);
    if (sheet->bands > 1 && sheet->width < MXK_SHORTEST_DIRECT_LINE) return 0;
    return mxk_round_down(sheet->width, sheet->block_width);
}

/* Some columns of all the bands, and how they are tiled. */
typedef struct region {
    const mxk_sheet *sheet;
    mxk_tile_fn *visit;
    void *state;
    int64_t begin, end;
    bool staged;
    bool backs_up; /* the columns after `end` are done too, by a last step that overlaps */
    int64_t tile_bands, tile_columns, tiles_down, tiles_across;
} region;

/* Tiles of about equal width: a multiple of `step`, and at most `most`. */
static void split_columns(region *area, int64_t most, int64_t step) {
    const int64_t width = area->end - area->begin;
    area->tile_columns = width;
    area->tiles_across = 1;
    if (width <= most) return;
    const int64_t tiles = mxk_div_up(width, mxk_max(mxk_round_down(most, step), step));
    area->tile_columns = mxk_round_up(mxk_div_up(width, tiles), step);
    area->tiles_across = mxk_div_up(width, area->tile_columns);
}

static void schedule_direct(region *area) {
    const mxk_sheet *sheet = area->sheet;
    area->tile_bands = 1;
    if (sheet->blocks_run_down) {
        const int64_t column_bytes = band_height(sheet) * mxk_float_bytes(sheet->codec.dtype);
        split_columns(area, mxk_min(COLUMN_TILE_BYTES / column_bytes, MXK_MAX_COLUMNS),
                      MXK_COLUMN_STEP);
    } else { /* 32 blocks are a whole number of any kernel's groups, and of cache lines */
        split_columns(area, SPAN_TILE_ELEMENTS, INT64_C(32) * sheet->block_width);
    }
}

static void schedule_staged(region *area) {
    const mxk_sheet *sheet = area->sheet;
    const int block = sheet->block_width;
    int64_t room = MXK_STAGE_VALUE_BYTES / mxk_float_bytes(sheet->codec.dtype);
    int64_t widest = mxk_round_down(room, block);
    if (sheet->blocks_run_down)
        widest = room = room / STAGE_LINES;
    else if (sheet->source.columns.stride[0] != 1 && sheet->bands > 1)
        widest = mxk_round_up(room / STAGE_LINES, block); /* neighbouring lines share cache lines */
    split_columns(area, widest, sheet->blocks_run_down ? MXK_COLUMN_STEP : block);
    area->tile_bands = room / mxk_round_up(area->tile_columns, block);
}

static void visit_tiles(void *argument, int64_t begin, int64_t end) {
    const region *area = argument;
    const mxk_sheet *sheet = area->sheet;
    mxk_tile tile = {.sheet = sheet, .staged = area->staged};
    tile.parts = area->staged ? (int)mxk_div_up(band_height(sheet), STAGE_LINES) : 1;
    /* Tiles follow each other as the source lies in memory. */
    const bool downwards = mxk_plane_is_transposed(&sheet->source);
    const int64_t run = downwards ? area->tiles_down : area->tiles_across;
    for (int64_t index = begin; index < end; index++) {
        const int64_t slow = index / run, fast = index % run;
        tile.band = (downwards ? fast : slow) * area->tile_bands;
        tile.bands = mxk_min(area->tile_bands, sheet->bands - tile.band);
        tile.column = area->begin + (downwards ? slow : fast) * area->tile_columns;
        tile.columns = mxk_min(area->tile_columns, area->end - tile.column);
        tile.piece_width = mxk_round_up(tile.columns, sheet->block_width);
        tile.width = tile.bands * tile.piece_width;
        if (sheet->blocks_run_down) tile.width = mxk_round_up(tile.width, MXK_COLUMN_STEP);
        area->visit(&tile, area->state);
        if (!area->backs_up || tile.column + tile.columns < area->end) continue;
        tile.columns = tile.piece_width = tile.width = MXK_COLUMN_STEP;
        tile.column = sheet->width - MXK_COLUMN_STEP;
        area->visit(&tile, area->state);
    }
    if (sheet->stream) mxk_finish_streaming();
}

static void run_region(region *area, const mxk_context *context) {
    if (area->begin == area->end) return;
    (area->staged ? schedule_staged : schedule_direct)(area);
    area->tiles_down = mxk_div_up(area->sheet->bands, area->tile_bands);
    const int64_t tiles = area->tiles_down * area->tiles_across;
    const int64_t tile_elements = area->tile_bands * band_height(area->sheet) * area->tile_columns;
    mxk_parallel_for(context, tiles, mxk_div_up(THREAD_GRAIN_ELEMENTS, tile_elements), visit_tiles,
                     area);
}

void mxk_for_each_tile(const mxk_sheet *sheet, const mxk_context *context, mxk_tile_fn *visit,
                       void *state) {
    region area = {.sheet = sheet, .visit = visit, .state = state, .end = direct_width(sheet)};
    area.backs_up = sheet->blocks_run_down && area.end > 0 && area.end < sheet->width;
    run_region(&area, context);
    if (area.backs_up) return;
    area.staged = true;
    area.begin = area.end;
    area.end = sheet->width;
    run_region(&area, context);
}

/* Where a band of the tile, counted from 0, meets one part. A short last block may have no lines
 * there. Blocks along a line have one line to a band, so the whole tile is a single piece. */
static mxk_area piece_area(const mxk_tile *tile, int64_t piece, int part) {
    const mxk_sheet *sheet = tile->sheet;
    mxk_area area = {tile->band, tile->bands, tile->column, tile->columns};
    if (!sheet->blocks_run_down) return area;

    const mxk_mx_job *job = sheet->job;
    const int64_t band = tile->band + piece, length = job->source->shape[job->axis];
    const int64_t top =
        band % job->grid.blocks * sheet->codec.block_size + (int64_t)part * STAGE_LINES;
    const int64_t height = tile->parts > 1 ? STAGE_LINES : sheet->codec.block_size;
    area.line = band / job->grid.blocks * length + top;
    area.lines = mxk_min(height, length - top);
    return area;
}

static uint8_t *target_of(const mxk_sheet *sheet, mxk_area area) {
    const int64_t offset = area.line * sheet->width + area.column;
    return (uint8_t *)sheet->job->target->data + offset * sheet->target_bits / 8;
}

static mxk_rect open_direct(const mxk_tile *tile) {
    const mxk_sheet *sheet = tile->sheet;
    const mxk_plane *source = &sheet->source;
    const mxk_area area = piece_area(tile, 0, 0);
    const bool last_across = sheet->width - tile->column - tile->columns < MXK_COLUMN_STEP;
    const int64_t below =
        area.lines * source->lines.stride[0] - (tile->column % MXK_COLUMN_STEP ? 0 : tile->column);
    /* Then most stores would split cache lines. */
    const bool is_narrow = sheet->width < MXK_SHORTEST_DIRECT_LINE;
    const int64_t next_tile = last_across ? below : tile->columns;
    return (mxk_rect){
        .source =
            source->data + mxk_plane_offset(source, area.line, area.column) * source->bits / 8,
        .target = target_of(sheet, area),
        .source_pitch = source->lines.stride[0] * source->bits / 8,
        .target_pitch = sheet->width * sheet->target_bits / 8,
        .lines = area.lines,
        .width = tile->width,
        .stream = sheet->stream && !(is_narrow && sheet->width % MXK_COLUMN_STEP),
        .next = sheet->blocks_run_down ? next_tile * source->bits / 8 : MXK_PREFETCH_BYTES,
    };
}

/* Bytes between the staged lines of one piece, for elements of `bits`. */
static int64_t staged_pitch(const mxk_tile *tile, int bits) {
    return (tile->sheet->blocks_run_down ? tile->width : tile->piece_width) * bits / 8;
}

static int64_t piece_count(const mxk_tile *tile) {
    return tile->sheet->blocks_run_down ? tile->bands : 1;
}

mxk_rect mxk_tile_open(const mxk_tile *tile, int part, mxk_stage *stage) {
    if (!tile->staged) return open_direct(tile);

    const mxk_sheet *sheet = tile->sheet;
    const int bits = sheet->source.bits;
    mxk_rect rect = {
        .source = stage->bytes,
        .source_pitch = tile->width * bits / 8,
        .target_pitch = tile->width * sheet->target_bits / 8,
        .lines = mxk_min(band_height(sheet) - (int64_t)part * STAGE_LINES, STAGE_LINES),
        .width = tile->width,
    };
    rect.target = stage->bytes + mxk_round_up(rect.lines * rect.source_pitch, 64);

    const int64_t length = sheet->job->source->shape[sheet->job->axis];
    const bool short_bands = sheet->blocks_run_down && length % band_height(sheet);
    if (short_bands || tile->bands * tile->columns < tile->width)
        memset(stage->bytes, bits > 8 ? mxk_padding_byte(&sheet->codec) : 0,
               (size_t)(rect.lines * rect.source_pitch));
    for (int64_t piece = 0; piece < piece_count(tile); piece++)
        mxk_read_area(sheet->kernels, &sheet->source, piece_area(tile, piece, part),
                      stage->bytes + piece * tile->columns * bits / 8, staged_pitch(tile, bits));
    return rect;
}

void mxk_tile_close(const mxk_tile *tile, int part, const mxk_rect *rect) {
    if (!tile->staged) return;
    const mxk_sheet *sheet = tile->sheet;
    const int bits = sheet->target_bits;
    const int64_t bytes = tile->columns * bits / 8, pitch = sheet->width * bits / 8;
    for (int64_t piece = 0; piece < piece_count(tile); piece++) {
        const mxk_area area = piece_area(tile, piece, part);
        if (area.lines <= 0) continue;
        const uint8_t *staged = rect->target + piece * bytes;
        uint8_t *target = target_of(sheet, area);
        /* Streaming part of a cache line costs more than fetching it. */
        if (sheet->stream && ((uintptr_t)target | (uintptr_t)(pitch | bytes)) % MXK_CACHE_LINE == 0)
            for (int64_t line = 0; line < area.lines; line++)
                sheet->kernels->stream(target + line * pitch,
                                       staged + line * staged_pitch(tile, bits), bytes, 0);
        else
            mxk_copy_lines(staged, staged_pitch(tile, bits), target, pitch, area.lines, bytes);
    }
}
