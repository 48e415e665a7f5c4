/* What the command refuses: with an exit status, the cause, and no file left behind or changed. */
#include <unistd.h>

#include "harness.h"

#define QUANTIZE "mxkit quantize in out --format mxfp4"
#define DEQUANTIZE "mxkit dequantize in out"

static const test_tensor weight = {"a.weight", "BF16", "[64,64]", 8192, NULL};

static void expect_refusal(const char *command, int status, const char *words) {
    const int before = files_in_folder();
    expect_run(command, status, words);
    assert_int_equal(files_in_folder(), before);
}

TEST(wrong_usage) {
    static const char *const cases[][2] = {
        {"mxkit", "give a command"},
        {"mxkit quantise", "no command \"quantise\""},
        {"mxkit quantize in --format mxfp4", "needs IN and OUT"},
        {"mxkit quantize in out", "needs --format"},
        {"mxkit quantize in out --format", "--format needs a value"},
        {"mxkit quantize in out --format int4", "\"int4\"; it must be mxfp4, mxfp8, nvfp4 or q8_0"},
        {QUANTIZE " --target onnx", "--target is \"onnx\"; it must be transformers, vllm"},
        {QUANTIZE " --target llama.cpp", "must end in .gguf"},
        {"mxkit quantize in a.GGUF --format mxfp4 --target mlx", "for --target mlx, name a folder"},
        {"mxkit quantize in a.gguf --format q8_0 --part 1/2", "a.gguf is a single file"},
        {"mxkit dequantize in a.gguf", "--set .=bf16"},
        {"mxkit quantize in a.gguf --format mxfp8", "load mxfp8; the nearest that it can is q8_0"},
        {"mxkit quantize in out --format q8_0", "the nearest that it can is mxfp8. For llama.cpp"},
        {"mxkit quantize in a.gguf --format q8_0 --scale-rule mse", "takes no --scale-rule"},
        {"mxkit quantize in out --format nvfp4 --scale-rule ceil", "no power-of-two scales"},
        {QUANTIZE " --set a=nvfp4 --scale-rule ceil", "nvfp4 has no power-of-two scales"},
        {QUANTIZE " --set a=q8_0 --target MLX", "mlx cannot load q8_0"},
        {QUANTIZE " --set mxfp8", "--set is \"mxfp8\"; it must be RE=FORMAT"},
        {QUANTIZE " --set =mxfp8", "it must be RE=FORMAT"},
        {QUANTIZE " --set a=", "it must be RE=FORMAT"},
        {QUANTIZE " --set a=int4", "it must be RE=FORMAT"},
        {QUANTIZE " --set '(=mxfp8'", "no regular expression"},
        {DEQUANTIZE " --set a=f32", "dequantize has no option --set"},
        {QUANTIZE " more", "unexpected argument \"more\""},
        {QUANTIZE " --scale-rule up", "--scale-rule is \"up\""},
        {QUANTIZE " --threads 0", "--threads is \"0\""},
        {QUANTIZE " --ignore '('", "no regular expression"},
        {QUANTIZE " --dtype f32", "quantize has no option --dtype"},
        {QUANTIZE " --fast", "no option --fast"},
        {DEQUANTIZE " --dtype f64", "--dtype is \"f64\""},
        {"mxkit info in", "unexpected argument"},
    };
    write_tensors("in", &weight, 1);
    for (int i = 0; i < COUNT(cases); i++) expect_refusal(cases[i][0], 2, cases[i][1]);
}

TEST(inputs_that_are_no_checkpoint) {
    expect_refusal(QUANTIZE, 1, "in: No such file");
    expect_run("mkdir folder && mkfifo pipe && echo 'some words in a file' > text", 0, "");
    expect_refusal("mxkit quantize folder out --format mxfp4", 1, "is a folder");
    expect_refusal("mxkit quantize pipe out --format mxfp4", 1, "not a regular file");
    expect_refusal("mxkit quantize text out --format mxfp4", 1, "not a safetensors file");
}

TEST(a_file_cut_anywhere) {
    static const int lengths[] = {8200, 200, 50, 8, 7, 0};
    write_tensors("in", &weight, 1);
    for (int i = 0; i < COUNT(lengths); i++) {
        assert_int_equal(truncate("in", lengths[i]), 0);
        expect_refusal(QUANTIZE, 1, "truncated");
        expect_refusal(DEQUANTIZE, 1, "truncated");
    }
}

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':" dtype ",'shape':" shape ",'data_offsets':" offsets "}"
#define ONE(dtype, shape, offsets) "{" ENTRY("a", dtype, shape, offsets) "}"

TEST(broken_headers) {
    static const char *const cases[][2] = {
        {"", "not valid JSON"},
        {"{'a':", "not valid JSON"},
        {"{} x", "not valid JSON"},
        {"{'\xff':1}", "not valid JSON"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nesting too deep"},
        {"[]", "not a JSON object"},
        {"{'a':7}", "a has no dtype"},
        {"{'a':null}", "a has no dtype"},
        {"{'__metadata__':{'k':1}}", "strings to strings"},
        {"{'__metadata__':[]}", "strings to strings"},
        {ONE("'F128'", "[1]", "[0,16]"), "unknown dtype F128"},
        {ONE("'U8'", "[-16]", "[0,16]"), "needs a shape"},
        {ONE("'U8'", "[16.0]", "[0,16]"), "needs a shape"},
        {ONE("'U8'", "[4294967296,4294967296]", "[0,0]"), "overflows"},
        {ONE("'U8'", "[0,18446744073709551615]", "[0,0]"), "overflows"},
        {ONE("'U8'", "[16]", "[0]"), "needs data_offsets"},
        {ONE("'U8'", "[16]", "[16,0]"), "give it -16 bytes"},
        {ONE("'F32'", "[16]", "[0,16]"), "16 elements of F32"},
        {ONE("'F4'", "[33]", "[0,16]"), "33 elements of F4"},
        {ONE("'U8'", "[8]", "[8,16]"), "gap"},
        {ONE("'U8'", "[8]", "[9223372036854775799,9223372036854775807]"), "gap"},
        {ONE("'U8'", "[8]", "[0,8]"), "the last 8 bytes belong to no tensor"},
        {"{" ENTRY("a", "'U8'", "[9]", "[0,9]") "," ENTRY("b", "'U8'", "[8]", "[8,16]") "}",
         "b overlaps tensor a"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        write_file("in", cases[i][0], NULL, 16);
        expect_refusal(QUANTIZE, 1, cases[i][1]);
    }
}

#define REFUSES(command, words, ...)                  \
    do {                                              \
        const test_tensor tensors[] = {__VA_ARGS__};  \
        write_tensors("in", tensors, COUNT(tensors)); \
        expect_refusal(command, 1, words);            \
    } while (0)

TEST(weights_that_cannot_be_quantised) {
    static uint16_t values[64 * 64] = {[64 * 9 + 40] = 0x7FC0};
    REFUSES(QUANTIZE, "b.weight has NaN, Inf or a value too large to scale, in row 9", weight,
            {"b.weight", "BF16", "[64,64]", 8192, values});
    REFUSES(QUANTIZE, "nothing to quantise", {"a.bias", "F32", "[64]", 256, NULL});
    REFUSES(QUANTIZE, "quantised already", weight, {"b.weight_scale_inv", "F32", "[1,1]", 4, NULL});
    REFUSES(QUANTIZE, "Conv1D", {"h.0.attn.c_attn.weight", "BF16", "[32,96]", 6144, NULL});
}

TEST(weights_that_cannot_be_dequantised) {
    const test_tensor codes = {"a.weight_packed", "U8", "[1,16]", 16, "wwwwwwwwwwwwwwww"};
    const test_tensor scales = {"a.weight_scale", "U8", "[1,1]", 1, "\xC0"};
    REFUSES(DEQUANTIZE, "has no MXFP4, MXFP8, NVFP4 or block FP8 weight", weight);
    REFUSES(DEQUANTIZE, "a.weight_packed has no weight_scale", codes);
    REFUSES(DEQUANTIZE, "a.weight_scale has no MXFP4, MXFP8, NVFP4 or block FP8 weight", scales);
    REFUSES(DEQUANTIZE, "blocks of 32", codes, {"a.weight_scale", "U8", "[1,2]", 2, NULL});
    REFUSES(DEQUANTIZE, "a.weight_scale is F16", codes,
            {"a.weight_scale", "F16", "[1,1]", 2, NULL});
    REFUSES(DEQUANTIZE, "no weight_global_scale", codes,
            {"a.weight_scale", "F8_E4M3", "[1,2]", 2, NULL});
    REFUSES(DEQUANTIZE, "two tensors named a.weight", codes, scales, weight);
    REFUSES(DEQUANTIZE " --dtype f16", "too large for f16", codes, scales);
}

TEST(nothing_is_overwritten_unasked) {
    write_tensors("in", &weight, 1);
    expect_run("cp in copy && ln -s in link && echo precious > out && mkdir folder", 0, "");
    expect_refusal(QUANTIZE, 1, "out exists; --force replaces it");
    expect_refusal("mxkit quantize in in --format mxfp4 --force", 1, "is the input");
    expect_refusal("mxkit quantize in link --format mxfp4 --force", 1, "is the input");
    expect_refusal("mxkit quantize in folder --format mxfp4 --force", 1, "not a regular file");
    expect_refusal("mxkit quantize in nowhere/out --format mxfp4", 1, "cannot write nowhere/out");
    expect_refusal("ulimit -f 1 && " QUANTIZE " --force", 1, "cannot write out: File too large");
    expect_run("cmp in copy && cat out", 0, "precious");
    expect_run("umask 027 && " QUANTIZE " --force && ls -l out", 0, "-rw-r-----");
}

/* The output is reserved on disk at the start, so the run is made slow rather than large. */
TEST(a_killed_run_leaves_nothing) {
    write_tensors("in", &(test_tensor){"a.weight", "F32", "[4096,65536]", 1 << 30, NULL}, 1);
    expect_refusal(
        "MXKIT_ISA=scalar " QUANTIZE " --scale-rule mse --threads 1"
        " & until [ -s mxkit-partial-* ] || ! kill -0 $!; do sleep 0.01; done; kill $!; wait $!",
        128 + 15, "");
}

TEST_MAIN(RUN_IN_FOLDER(wrong_usage), RUN_IN_FOLDER(inputs_that_are_no_checkpoint),
          RUN_IN_FOLDER(a_file_cut_anywhere), RUN_IN_FOLDER(broken_headers),
          RUN_IN_FOLDER(weights_that_cannot_be_quantised),
          RUN_IN_FOLDER(weights_that_cannot_be_dequantised),
          RUN_IN_FOLDER(nothing_is_overwritten_unasked), RUN_IN_FOLDER(a_killed_run_leaves_nothing))
