/* A kernel joins the harness with a line here, and a function check_NAME. */
CHECK(transpose)
CHECK(quantize_span)
CHECK(quantize_columns)
CHECK(dequantize_span)
CHECK(dequantize_columns)
CHECK(finite_peak)
